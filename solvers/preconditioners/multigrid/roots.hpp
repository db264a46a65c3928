#pragma once

#include "solvers/preconditioners/multigrid/couplings.hpp"

namespace echelon::multigrid {

// A row becomes a root if, at its turn, it and its strong neighbours are all free, and it takes
// them. The turns depend on the matrix alone. Returns, for own rows and ghosts, the row of this
// rank that took each, or -1. Collective.
HostArray<LocalIndex> find_roots(const Communicator& comm, const Matrix& a,
                                 const Couplings& couplings);

}  // namespace echelon::multigrid
