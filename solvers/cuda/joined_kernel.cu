#include "solvers/cuda/joined_kernel.hpp"
#include "solvers/cuda/product_rows.cuh"

namespace echelon::gpu {
namespace {

// The most that leave each the registers for a batch of loads.
constexpr int joined_threads = 512;

template <class T>
__device__ __forceinline__ void take_step(const SmallProduct<T>& step, int column) {
  const SliceIndex& a = *step.index;
#pragma unroll 1
  for (LocalIndex item = this_warp(); item < a.item_count(); item += joined_threads / lane_count) {
    Tile<T, 1, false> tile{step.vectors, column, {}};
    multiply_item(a, step.values, item, tile);
  }
}

template <class Routine>
__device__ __forceinline__ void take_step(const SmallMap<Routine>& step, int column) {
  const auto body = step.routine.bind(column);
#pragma unroll 1
  for (auto i = static_cast<LocalIndex>(threadIdx.x); i < step.rows; i += joined_threads) body(i);
}

__global__ void __launch_bounds__(joined_threads, 1)
    take_steps(const __grid_constant__ SmallSteps all, int count, ColumnGate gate) {
  const auto column = static_cast<int>(blockIdx.x);
  if (!gate.is_open(column)) return;
#pragma unroll 1
  for (int s = 0; s < count; ++s) {
    if (s > 0) __syncthreads();
    all.steps[s].branch([column](const auto& step) { take_step(step, column); });
  }
}

}  // namespace

void enqueue_joined(const SmallSteps& steps, int count, int columns, const Outlet& to) {
  enqueue<joined_threads>(take_steps, columns, to, steps, count, to.gate_for(columns));
}

}  // namespace echelon::gpu
