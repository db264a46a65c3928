#include "solvers/cuda/primitives.cuh"
#include "tests/emulated_gpu/planted_kernels.hpp"

namespace echelon::planted {
namespace {

using namespace gpu;

enum class Flaw { none, no_release, no_acquire, block_order };

__global__ void reverse_in_shared_memory(bool planted, std::int32_t* values) {
  std::int32_t* shared = shared_array<std::int32_t, threads>();
  shared[threads - 1 - threadIdx.x] = threads - threadIdx.x;
  if (!planted) __syncthreads();
  values[blockIdx.x * threads + threadIdx.x] = blockIdx.x * threads + shared[threadIdx.x];
}

// Each thread waits for the value of the thread that stands one block earlier.
__global__ void count_along_chain(Flaw flaw, std::int32_t* values, std::int32_t* flags) {
  std::int32_t* ticket = shared_array<std::int32_t, 1>();
  if (threadIdx.x == 0) *ticket = atomic_add(flags + length, 1);
  __syncthreads();
  const int i = (flaw == Flaw::block_order ? blockIdx.x : *ticket) * threads + threadIdx.x;
  if (i >= threads) {
    while (peek(flags + i - threads) == 0) between_looks();
    if (flaw != Flaw::no_acquire) fence();
  }
  values[i] = i >= threads ? values[i - threads] + threads : i + 1;
  if (flaw != Flaw::no_release) fence();
  post(flags + i, 1);
}

__global__ void take_from_first_lane(bool planted, std::int32_t* values) {
  const int i = blockIdx.x * threads + threadIdx.x;
  if (planted && i % 32 == 31) return;
  values[i] = __shfl_sync(~0U, i, 0) + i % 32 + 1;
}

__global__ void count(int offset, std::int32_t* values) {
  const int i = blockIdx.x * threads + threadIdx.x;
  values[i + offset] = i + 1;
}

void chain(Flaw flaw, std::int32_t* values, std::int32_t* flags, cudaStream_t stream) {
  launch_kernel(count_along_chain, blocks, threads, stream, flaw, values, flags);
}

}  // namespace

void barrier_kernel(bool planted, std::int32_t* values, std::int32_t*, cudaStream_t stream) {
  launch_kernel(reverse_in_shared_memory, blocks, threads, stream, planted, values);
}

void release_kernel(bool planted, std::int32_t* values, std::int32_t* flags, cudaStream_t stream) {
  chain(planted ? Flaw::no_release : Flaw::none, values, flags, stream);
}

void acquire_kernel(bool planted, std::int32_t* values, std::int32_t* flags, cudaStream_t stream) {
  chain(planted ? Flaw::no_acquire : Flaw::none, values, flags, stream);
}

void ticket_kernel(bool planted, std::int32_t* values, std::int32_t* flags, cudaStream_t stream) {
  chain(planted ? Flaw::block_order : Flaw::none, values, flags, stream);
}

void shuffle_kernel(bool planted, std::int32_t* values, std::int32_t*, cudaStream_t stream) {
  launch_kernel(take_from_first_lane, blocks, threads, stream, planted, values);
}

void bounds_kernel(bool planted, std::int32_t* values, std::int32_t*, cudaStream_t stream) {
  launch_kernel(count, blocks, threads, stream, planted ? 1 : 0, values);
}

}  // namespace echelon::planted
