#pragma once

#include "solvers/preconditioners/multigrid/coarsening.hpp"

namespace echelon::multigrid {

// `coarsen`, for a level that has modes. Collective.
std::optional<Coarsening> coarsen_nodes(const Communicator& comm, const Matrix& a,
                                        const Couplings& couplings, const Unknowns& unknowns,
                                        Smoothing smoothing, Prospects prospects);

// `refill_coarse_matrix` for such a level, whose pattern always stays. Collective.
void refill_coarse_nodes(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                         Coarsening& next);

}  // namespace echelon::multigrid
