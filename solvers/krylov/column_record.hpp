#pragma once

#include <limits>
#include <vector>

#include "solvers/backend/routines/progress.hpp"
#include "solvers/krylov/state.hpp"

namespace echelon {

constexpr double unknown_size = std::numeric_limits<double>::infinity();

// The two norms of a vector, under its column's gauge.
struct Norms {
  double plain = 0;
  double weighted = 0;
};

// The residual of a column's answer, in extended precision.
struct Standing {
  Norms residual;          // without its part in the null space
  Norms null_part;         // that part
  Norms floor;             // rounding the exact answer could leave this much
  double whole_plain = 0;  // the plain norm of both together
  bool rows_pass = true;   // with the System's plainer weights
};

// What the host knows of one column of a solve. A solve goes in rounds: each runs the method on the
// residual of the answer so far, and adds what it finds to that answer.
struct ColumnRecord {
  Progress progress{};  // as of the last look
  int exponent = 0;     // b and x are held divided by 2^exponent, to keep them in range
  Norms b;
  double tolerance = 0;  // on both relative residuals
  bool finished = false;
  std::vector<double> history;

  // Within a round: the true residual at the last restart that showed real progress, the restarts
  // since, and the least true residual, whose iterate is 0 unless one was kept.
  double milestone_residual = unknown_size;
  int idle_restarts = 0;
  double kept_residual = unknown_size;
  bool has_kept = false;

  int round = 0;
  std::int64_t round_start = 0;  // its first iteration
  bool measuring = false;        // it goes far enough for its correction to be the error
  Standing standing;             // at its start
  int idle_rounds = 0;
  // How much corrections changed the answer: the least under this method, and the last that did.
  double least_change = unknown_size;
  double last_change = 0;
  // The largest error that is known to hide in each unit of weighted residual.
  double amplification = 0;
  double estimate = unknown_size;

  double relative(double plain) const { return b.plain > 0 ? plain / b.plain : plain; }
  double joined(Norms norms) const { return progress.gauge.joined(norms.plain, norms.weighted); }
};

// Everything but what follows from b and the options.
void save_columns(const std::vector<ColumnRecord>& columns, StateNumbers& numbers);
void restore_columns(const StateNumbers& numbers, std::vector<ColumnRecord>& columns);
// Only the iterations, their history and whether they have ended, which every version has stored.
void restore_iterations(const StateNumbers& numbers, std::vector<ColumnRecord>& columns);

// Refuses, as bad input, a name that is missing or has another count.
const std::vector<double>& saved_numbers(const StateNumbers& numbers, const std::string& name,
                                         std::size_t count);

}  // namespace echelon
