#pragma once

#include <memory>

#include "base/log.hpp"
#include "solvers/backend/device.hpp"
#include "solvers/krylov/outcome.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"
#include "solvers/system/facts.hpp"

namespace echelon {

struct Strategy;

// Solves A x = b for a fixed number of right-hand sides. Every member is collective. To learn what
// it would choose (choose_strategy, describe) or take (solver_bytes), see strategy/.
template <class T>
class Solver {
 public:
  // Chooses what the options leave open and does all set-up. Refuses a matrix that is not square
  // as bad input, and a zero pivot as a numerical error. The arguments must outlive the solver.
  Solver(Device& device, const HostMatrix<T>& matrix, const SolverOptions& options, int columns,
         Log& log, SystemFacts<T> facts = {});
  // The same, for a caller that has already chosen.
  Solver(Device& device, const HostMatrix<T>& matrix, Strategy strategy, int columns, Log& log,
         SystemFacts<T> facts = {});
  ~Solver();

  // Takes new values in the same pattern, layout and ghosts, and never reads the last matrix again.
  // It chooses anew what the options leave open. The preconditioner reuses its analysis, or with
  // `keep_preconditioner` stays the map that it was. After an exception the solver is spoilt.
  void update(const HostMatrix<T>& matrix, SystemFacts<T> facts, bool keep_preconditioner);
  // Takes rtol, atol, accuracy, max_iterations and tolerance_given for later solves.
  void set_stopping(const SolverOptions& asked);

  // Starts from `guess`, or from zeros if it is null. Falling short is no exception: see the
  // outcome. It may be called again.
  SolveOutcome solve(RightHandSides<T> b, const HostVectors<T>* guess, SolveObserver& observer);
  // Goes on from a state that a solve of the same system and method showed its observer. The
  // tolerances and the limit may differ. A state that does not fit is refused as bad input.
  SolveOutcome resume(RightHandSides<T> b, const SavedState& saved, SolveObserver& observer);
  // The last solve's answer, or its best iterate.
  HostVectors<T> solution() const;
  // The part of b that the last solve left out, if its options project.
  HostVectors<T> left_out();

  // z = M^-1 r, where M is the first rung's preconditioner: a fixed linear map near the inverse.
  HostVectors<T> precondition(const HostVectors<T>& r);

  // The settings of the rung that is set up, with every `auto` resolved.
  const SolverOptions& chosen() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace echelon
