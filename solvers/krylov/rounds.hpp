#pragma once

#include "solvers/krylov/column_record.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/system/traits.hpp"

// The stopping rule: how far each round of a column goes, and what becomes of the column after it.
// docs/accuracy.md has the reasons. Nothing here communicates or depends on other columns.
namespace echelon {

struct Rules {
  const SolverOptions& options;  // of the current rung
  bool single;                   // precision
  const SystemTraits& system;

  double epsilon() const { return single ? 0x1p-23 : 0x1p-52; }
};

// Sets the round's target from the column's standing, and leaves the column to be started.
void aim(ColumnRecord& column, const Rules& rules);

// Finishes a column whose answer is 0, since b is 0 or wholly left out.
bool has_nothing_to_solve(ColumnRecord& column, const Rules& rules);

// Whether b's part in the null space is known to rule out a solution.
bool is_inconsistent(const ColumnRecord& column, const Rules& rules);

// Within a round, from the true residual of the method's iterate.
enum class CycleVerdict { restart, end_round, fall_back };
CycleVerdict judge_cycle(ColumnRecord& column, Norms residual, const Rules& rules);
// Takes this as the residual of the iterate from which the method starts.
void set_residual(ColumnRecord& column, Norms residual);

// Finishes a column that needs no estimate if its residual, in working precision, passes and is
// what the method claimed, which shows that rounding plays no part.
bool passes_plainly(ColumnRecord& column, Norms residual, double claimed, const Rules& rules);

struct RoundEnd {
  Norms left;      // of the round's own system, before its correction was rounded into the answer
  double change;   // the correction's largest entry over the answer's, in the worse of two units
  double largest;  // entry of the answer
  Standing standing;
};
// Finishes the column, or begins its next round.
void judge_round(ColumnRecord& column, const RoundEnd& end, const Rules& rules);

// For a running column: a forecast from the pace of its round so far.
double iterations_left(const ColumnRecord& column, const Rules& rules);

// For a finished column: whether it fell short in a way that a stronger method may mend.
bool may_try_again(const ColumnRecord& column);
void reopen(ColumnRecord& column, const Rules& rules);
// For such a column: whether its answer has hardly a right digit, and what makes it begin
// again from an answer of 0.
bool has_lost_all_digits(const ColumnRecord& column);
void start_over(ColumnRecord& column, const Standing& of_zero);
// Fits a restored column to tolerances and a limit that may have changed.
void reconsider(ColumnRecord& column, const Rules& rules);

// Whether both norms meet the tolerance, or are as small as rounding allows where that is enough.
bool residual_passes(const ColumnRecord& column, const Rules& rules);

}  // namespace echelon
