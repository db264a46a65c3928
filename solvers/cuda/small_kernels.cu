#include <cfloat>

#include "solvers/cuda/launch.cuh"
#include "solvers/cuda/small_kernels.hpp"

namespace echelon::gpu {
namespace {

template <class T>
__device__ __forceinline__ T* row_start(const Strided<T>& vectors, Offset i) {
  return vectors.data + (vectors.rows != nullptr ? vectors.rows[i] : i) * vectors.row_step;
}

template <class T>
__global__ void __launch_bounds__(block_threads)
    move_rows(Strided<const T> from, Strided<T> to, LocalIndex rows, int columns) {
  const Offset i = Offset{blockIdx.x} * block_threads + threadIdx.x;
  if (i >= rows) return;
  const T* source = row_start(from, i);
  T* target = row_start(to, i);
#pragma unroll 1
  for (int c = 0; c < columns; ++c) target[c * to.column_step] = source[c * from.column_step];
}

__global__ void __launch_bounds__(block_threads)
    narrow(Rounding how, const double* from, float* to, Offset count, std::int32_t* overflow) {
  const Offset k = Offset{blockIdx.x} * block_threads + threadIdx.x;
  if (k >= count) return;
  const double value = from[k] * how.scale;
  if (!(fabs(value) <= FLT_MAX)) post(overflow, 1);
  to[k] = fabs(value) < how.least ? 0.0F : static_cast<float>(value);
}

__global__ void do_nothing() {}

}  // namespace

template <class T>
void enqueue_move(Strided<const T> from, Strided<T> to, LocalIndex rows, int columns,
                  const Outlet& outlet) {
  enqueue(move_rows<T>, parts_covering(rows, block_threads), outlet, from, to, rows, columns);
}

void enqueue_narrowing(Rounding how, const double* from, float* to, Offset count,
                       std::int32_t* overflow, const Outlet& outlet) {
  enqueue(narrow, parts_covering(count, block_threads), outlet, how, from, to, count, overflow);
}

cudaError_t try_kernel(cudaStream_t stream) {
  launch_kernel(do_nothing, 1, lane_count, stream);
  const cudaError_t launched = cudaGetLastError();
  if (launched != cudaSuccess) return launched;
  return poll(std::chrono::minutes(1), [stream] { return cudaStreamQuery(stream); });
}

#define INSTANTIATE(T) \
  template void enqueue_move(Strided<const T>, Strided<T>, LocalIndex, int, const Outlet&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
