#pragma once

#include <cuda_runtime_api.h>

#include "solvers/backend/routine_list.hpp"

namespace echelon::gpu {

// One launch, however many tasks there are.
template <class T>
void enqueue_routine(const AnyRoutine<T>& routine, const Launch& launch, cudaStream_t stream);

}  // namespace echelon::gpu
