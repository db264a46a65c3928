#pragma once

#include <variant>

#include "solvers/strategy/factor_quotes.hpp"
#include "solvers/strategy/rungs.hpp"
#include "solvers/structure/reduction.hpp"

namespace echelon {

// What a solve will try, in order. Settings that the user fixed are the same in every rung.
struct Strategy {
  Rungs rungs;          // with no `auto` left
  std::string reason;   // for the first; empty if nothing was left to choose
  SolverOptions asked;  // to choose again for new values
  Traits traits;        // of what preconditioners are built from, as far as the choice needed them
  FactorQuotes quotes;
  // If preconditioners are built from a reduction of the matrix. The solver takes the one that the
  // choice was made on, so that it need not be made again.
  std::optional<ReductionFacts> reduced;
  std::variant<ReductionPointer<float>, ReductionPointer<double>, ReductionPointer<Complex32>,
               ReductionPointer<Complex64>>
      reduction;

  // A direct factor has to be of the very equations.
  bool builds_on_reduction(const PreconditionerOptions& preconditioner) const {
    return reduced && (reduced->is_exact() || preconditioner.kind != PreconditionerKind::direct);
  }
  // What a direct factor is made of, while the reduction is here.
  template <class T>
  const HostMatrix<T>& factored(const HostMatrix<T>& matrix) const {
    return builds_on_reduction({PreconditionerKind::direct})
               ? std::get<ReductionPointer<T>>(reduction)->matrix
               : matrix;
  }
};

// It depends on the matrices, the options and the number of right-hand sides alone. Refuses a
// matrix that is not square. `preconditioner_matrix` is as in SystemFacts. `last` is the strategy
// for other values in this pattern, whose analysis is reused. Collective.
template <class T>
Strategy choose_strategy(const Communicator& comm, const HostMatrix<T>& matrix,
                         SolverOptions options, int columns,
                         const HostMatrix<T>* preconditioner_matrix = nullptr,
                         const Strategy* last = nullptr);

// Whether a preconditioner's blocks can be those of the whole system, which spares every iteration
// two shuffles of its vectors.
bool may_order_system(const PreconditionerOptions& preconditioner);
// Says that the system has been renumbered into them.
void take_system_as_ordered(Strategy& strategy);

// The first rung with this preconditioner, which was chosen for an earlier matrix. If there is
// none, one is put in front.
std::size_t rung_with(Strategy& strategy, const PreconditionerOptions& kept);

}  // namespace echelon
