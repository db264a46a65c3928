#pragma once

#include "solvers/preconditioners/multigrid/coarsening.hpp"

namespace echelon::multigrid {

// `coarsen`, for a level that has modes. Collective.
std::optional<Coarsening> coarsen_nodes(const Communicator& comm, const Matrix& a,
                                        const Couplings& couplings, const Unknowns& unknowns,
                                        Smoothing smoothing, bool is_finest, bool expects_updates);

}  // namespace echelon::multigrid
