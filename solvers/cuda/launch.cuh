#pragma once

#include "solvers/cuda/outlet.hpp"
#include "solvers/cuda/primitives.cuh"
#include "solvers/cuda/runtime.hpp"
#include "solvers/sparse/summation_order.hpp"

// The shape of every launch, and what a warp does together.
namespace echelon::gpu {

constexpr int block_threads = 256;
constexpr int block_warps = block_threads / lane_count;
constexpr unsigned whole_warp = 0xffffffffU;

ECHELON_INLINE constexpr Offset parts_covering(Offset count, Offset part) {
  return (count + part - 1) / part;
}

// CUDA takes no blocks for an error, and Echelon for no work.
template <int threads = block_threads, class... Parameters, class... Arguments>
void enqueue(void (*kernel)(Parameters...), Offset blocks, const Outlet& to,
             const Arguments&... arguments) {
  if (blocks == 0) return;
  launch_kernel(kernel, static_cast<unsigned>(blocks), threads, to.stream, arguments...);
  ++*to.launches;
  check(cudaGetLastError(), "a kernel launch");
}

__device__ __forceinline__ int this_lane() { return static_cast<int>(threadIdx.x % lane_count); }
__device__ __forceinline__ int this_warp() { return static_cast<int>(threadIdx.x / lane_count); }

template <class T>
__device__ __forceinline__ T from_lane(T value, int lane) {
  if constexpr (is_complex<T>) {
    return {from_lane(value.re, lane), from_lane(value.im, lane)};
  } else {
    return __shfl_sync(whole_warp, value, lane);
  }
}

// fold_lanes with a lane to each thread. Only lane 0 gets the sum.
template <class T>
__device__ __forceinline__ T fold_warp(T value) {
  if constexpr (is_complex<T>) {
    return {fold_warp(value.re), fold_warp(value.im)};
  } else {
#pragma unroll
    for (int distance = lane_count / 2; distance > 0; distance /= 2) {
      value = value + __shfl_down_sync(whole_warp, value, distance);
    }
    return value;
  }
}

}  // namespace echelon::gpu
