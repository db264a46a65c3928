#pragma once

#include "solvers/preconditioners/multigrid/couplings.hpp"

namespace echelon::multigrid {

// Groups of strongly coupled rows, numbered in the order of the rows that they grew from.
struct Aggregates {
  HostArray<GlobalIndex> of;  // for own rows and ghosts; -1 for a row in none
  GlobalIndex count = 0;
  GlobalIndex first = 0;     // of those that grew on this rank
  GlobalIndex stranded = 0;  // rows in none that smoothing alone does not solve
};

// The same on any number of ranks and threads. Collective.
Aggregates aggregate(const Communicator& comm, const Matrix& a, const Couplings& couplings);

}  // namespace echelon::multigrid
