#pragma once

#include "comm/layout.hpp"

namespace echelon::multigrid {

// A level of at most this many rows is on one rank, and is solved directly.
constexpr GlobalIndex most_direct_rows = 200;

// The contiguous layout nearest to one in which this rank's rows begin at `first`. Where ranks
// would have too little to do, each group of neighbours leaves its rows to its first. Collective.
Layout nearest_layout(const Communicator& comm, GlobalIndex length, GlobalIndex first);
// The same, but no rank has much more than its share, and a back end may ask for larger shares.
Layout coarse_layout(const Communicator& comm, GlobalIndex length, GlobalIndex first,
                     GlobalIndex least_rows = 0);

}  // namespace echelon::multigrid
