#pragma once

#include "solvers/cuda/launch.cuh"
#include "solvers/cuda/patience.hpp"

// For kernels whose blocks wait for each other. They take their work from a ticket and wait only
// for earlier tickets, so whatever they wait for is already running.
namespace echelon::gpu {

// The counter's value before this block added 1.
__device__ __forceinline__ std::int32_t take_ticket(std::int32_t* counter) {
  std::int32_t* ticket = shared_array<std::int32_t, 1>();
  if (threadIdx.x == 0) *ticket = atomic_add(counter, 1);
  __syncthreads();
  return *ticket;
}

// One thread's wait.
class Vigil {
 public:
  __device__ __forceinline__ bool goes_on(const Patience& patience) {
    constexpr unsigned looks_between_checks = 1024;
    between_looks();
    if (++looks_ % looks_between_checks != 0) return true;
    if (peek(patience.tell_threads) != 0) return false;
    if (looks_ == looks_between_checks) start_ = nanoseconds_now();
    if (nanoseconds_now() - start_ < patience.nanoseconds) return true;
    post(patience.tell_threads, 1);
    *patience.tell_host = 1;
    return false;
  }

 private:
  unsigned looks_ = 0;
  std::int64_t start_ = 0;
};

}  // namespace echelon::gpu
