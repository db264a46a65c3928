#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "solvers/krylov/state.hpp"

namespace echelon {

enum class SolveStatus { converged, not_converged, breakdown, stopped };

struct ColumnOutcome {
  SolveStatus status = SolveStatus::converged;
  std::string reason;  // one word for scripts, such as "limit"; "converged" on success
  std::int64_t iterations = 0;
  double relative_residual = 0;           // |b - Ax| / |b|, computed afresh; |b - Ax| when b is 0
  std::vector<double> history;            // relative residuals, from iteration 0
  std::optional<double> estimated_error;  // relative to the answer's largest entry
  std::optional<double> inconsistency;    // the part of b that was left out, relative to b
  bool may_gain = false;                  // it fell short in a way that a stronger method may mend
};

// One level of a multigrid hierarchy.
struct LevelSize {
  std::int64_t rows = 0;
  std::int64_t nonzeros = 0;
  int ranks = 0;  // that own rows of it
};

struct FactorFacts;

struct SolveOutcome {
  // The first column that fell short decides these two.
  SolveStatus status = SolveStatus::converged;
  std::string message;  // why, and what to try; empty on success
  std::vector<ColumnOutcome> columns;
  std::int64_t bytes_moved = 0;               // the least memory traffic on this rank
  std::vector<LevelSize> levels;              // finest first, if the last rung used multigrid
  bool singular = false;                      // a null space was given or found
  std::shared_ptr<const FactorFacts> factor;  // if the last rung used a direct one
};

// Where a solve stands. With several columns, the numbers are those of the one furthest behind.
struct SolvePosition {
  std::int64_t iteration;
  double relative_residual;
  double relative_target;
};

// Called on every rank before each batch of iterations, with the same arguments. All ranks must
// give the same answers.
class SolveObserver {
 public:
  enum class Wish { go_on, stop };

  virtual ~SolveObserver() = default;

  // `state` gives all that the solve needs to go on from here. Its vectors change with the next
  // work that is enqueued after look returns.
  virtual Wish look(const SolvePosition& /*position*/,
                    const std::function<SolveState()>& /*state*/) {
    return Wish::go_on;
  }
  // Before a set-up in mid-solve, which has no looks. The state goes on with that set-up.
  virtual Wish before_setup(const SolvePosition& /*position*/,
                            const std::function<SolveState()>& /*state*/) {
    return Wish::go_on;
  }
  virtual void after_setup() {}
  // A later iteration at which there must be a look, whatever the size of a batch.
  virtual std::int64_t next_look(std::int64_t /*iteration*/) const {
    return std::numeric_limits<std::int64_t>::max();
  }
};

}  // namespace echelon
