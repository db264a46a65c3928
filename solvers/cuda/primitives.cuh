#pragma once

// All that kernels need from the GPU, so that the tests can supply an emulated one instead.
//
// Besides what is defined here, kernels use only these built-ins, in one dimension:
//   __global__, __device__, __forceinline__, __launch_bounds__, __grid_constant__, `#pragma unroll`
//   threadIdx.x, blockIdx.x, blockDim.x, gridDim.x
//   __syncthreads(), __syncwarp() and __popc
//   __shfl_sync and __shfl_down_sync, of int, float or double, always over a whole warp
// Blocks are whole warps. Only a whole block returns before a __syncthreads, and only a whole warp
// before a shuffle or a __syncwarp.

#ifdef ECHELON_EMULATED_GPU
#include "tests/emulated_gpu/primitives.hpp"
#else

#include <cuda_runtime.h>

#include <cstdint>

#include "solvers/sparse/scalar.hpp"

namespace echelon::gpu {

// Enqueues a kernel. The caller asks cudaGetLastError whether that worked.
template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                   cudaStream_t stream, const Arguments&... arguments) {
  kernel<<<blocks, threads, 0, stream>>>(arguments...);
}

// The block's own array, unset. All calls with the same template arguments give the same array.
template <class T, int count>
__device__ __forceinline__ T* shared_array() {
  __shared__ T array[count];
  return array;
}

// For a word that is its own flag, in global or shared memory. They order nothing else. Unlike
// atomic_ref's, they compile to one instruction, so that several can be under way together.
__device__ __forceinline__ std::int32_t peek(const std::int32_t* from) {
  std::int32_t word = 0;
  asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
  return word;
}
__device__ __forceinline__ std::int64_t peek(const std::int64_t* from) {
  std::int64_t word = 0;
  asm volatile("ld.relaxed.gpu.b64 %0, [%1];" : "=l"(word) : "l"(from) : "memory");
  return word;
}
__device__ __forceinline__ void post(std::int32_t* to, std::int32_t word) {
  asm volatile("st.relaxed.gpu.b32 [%0], %1;" ::"l"(to), "r"(word) : "memory");
}
__device__ __forceinline__ void post(std::int64_t* to, std::int64_t word) {
  asm volatile("st.relaxed.gpu.b64 [%0], %1;" ::"l"(to), "l"(word) : "memory");
}

// Orders this thread's accesses, and those of threads that have passed a barrier with it, for the
// whole card.
__device__ __forceinline__ void fence() { __threadfence(); }

// Relaxed, in global or shared memory. The first returns the value before.
__device__ __forceinline__ std::int32_t atomic_add(std::int32_t* to, std::int32_t amount) {
  return atomicAdd(to, amount);
}
__device__ __forceinline__ void atomic_add(std::int64_t* to, std::int64_t amount) {
  atomicAdd(reinterpret_cast<unsigned long long*>(to), static_cast<unsigned long long>(amount));
}

// For data that is read once and that the kernel never writes: it leaves the caches first.
template <class T>
__device__ __forceinline__ T load_streaming(const T* from) {
  if constexpr (std::is_same_v<T, Complex32>) {
    const float2 parts = __ldcs(reinterpret_cast<const float2*>(from));
    return {parts.x, parts.y};
  } else if constexpr (std::is_same_v<T, Complex64>) {
    const double2 parts = __ldcs(reinterpret_cast<const double2*>(from));
    return {parts.x, parts.y};
  } else {
    return __ldcs(from);
  }
}

// Starts to bring a line of global memory into the second-level cache.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

// Every spin calls it. A card needs nothing here, but the emulation lets other threads run.
__device__ __forceinline__ void between_looks() {}
__device__ __forceinline__ void doze() { __nanosleep(40); }

__device__ __forceinline__ std::int64_t nanoseconds_now() {
  std::int64_t time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

}  // namespace echelon::gpu

#endif
