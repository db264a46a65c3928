#pragma once

#include "solvers/direct/numeric/front_entries.hpp"
#include "solvers/direct/scaling.hpp"

namespace echelon {

// The front that eliminates each position.
HostArray<LocalIndex> fronts_of_positions(const Analysis& analysis);

// Scales the entries, and sends each to the ranks of the front that first needs it. Collective.
template <class F, class T>
FrontEntries<F> deal_entries(const Communicator& comm, const HostMatrix<T>& matrix,
                             const DirectPlan& plan, const PivotScaling& scaling,
                             std::span<const LocalIndex> front_of);

}  // namespace echelon
