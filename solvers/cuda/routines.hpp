#pragma once

#include "solvers/backend/routine_list.hpp"
#include "solvers/cuda/outlet.hpp"

namespace echelon::gpu {

// Sums that have yet to be rounded.
struct DueSums {
  RoundSums routine{};
  int count = 0;
};

void enqueue_rounding(const DueSums& sums, const Outlet& to);
// Whether a scalar routine can round them first, in its own launch.
bool fit_one_block(const DueSums& sums, const Launch& scalar_launch);

// One launch, however many tasks there are. RoundSums does not come here.
template <class T>
void enqueue_routine(const AnyRoutine<T>& routine, const Launch& launch, const DueSums& first,
                     const Outlet& to);

}  // namespace echelon::gpu
