#pragma once

#include "solvers/preconditioners/multigrid/aggregation.hpp"

namespace echelon::multigrid {

// The smoothed prolongator for the constant: a Jacobi step on the aggregates' indicators, with the
// level's weak couplings moved to its diagonal. Each row keeps its sum, but only its own aggregate
// and the three that pull hardest, so that it fits a ShortRow. `damping` is below 1. Collective.
Matrix smooth_constant(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                       const Aggregates& aggregates, const Layout& coarse, double damping);

}  // namespace echelon::multigrid
