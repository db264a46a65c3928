#pragma once

#include <memory>
#include <string>
#include <vector>

#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

struct DirectPlan;

// What a solve will try, in order. Settings that the user fixed are the same in every rung.
struct Strategy {
  std::vector<SolverOptions> rungs;  // with no `auto` left
  std::string reason;                // for the first; empty if nothing was left to choose
  SolverOptions asked;               // to choose again for new values
  // What `auto` has learnt of a direct factor: its plan, or flops that it is known to exceed.
  std::shared_ptr<const DirectPlan> plan;
  bool plan_is_fresh = false;  // it was made from these very values
  double refused_flops = 0;
};

// It depends on the matrices, the options and the number of right-hand sides alone. Refuses a
// matrix that is not square. `preconditioner_matrix` is as in SystemFacts. `last` is the strategy
// for other values in this pattern, whose analysis is reused. Collective.
template <class T>
Strategy choose_strategy(const Communicator& comm, const HostMatrix<T>& matrix,
                         SolverOptions options, int columns,
                         const HostMatrix<T>* preconditioner_matrix = nullptr,
                         const Strategy* last = nullptr);

// The first rung with this preconditioner, which was chosen for an earlier matrix. If there is
// none, one is put in front.
std::size_t rung_with(Strategy& strategy, const PreconditionerOptions& kept);

// The iterations that a rung gets for each tenfold fall of the residual, before `next` takes over.
std::int64_t patience_for(const SolverOptions& rung, const SolverOptions& next, GlobalIndex rows);

// Such as "gmres(30) with ilut (drop 0.001, fill 10, matching, amd ordering)".
std::string describe(const SolverOptions& rung);

// An estimate of a solver's memory, beyond the matrix and a direct factor, for so many rows and
// nonzeros. It counts `auto` as its first rung.
std::int64_t solver_bytes(const SolverOptions& options, GlobalIndex rows, Offset nonzeros,
                          int columns, std::size_t entry_bytes);

}  // namespace echelon
