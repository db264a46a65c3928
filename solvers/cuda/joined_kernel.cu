#include "solvers/cuda/joined_kernel.hpp"
#include "solvers/cuda/product_rows.cuh"
#include "solvers/cuda/vigil.cuh"

namespace echelon::gpu {
namespace {

template <class T>
__device__ __forceinline__ void take_part(const SmallProduct<T>& step, int part, int column) {
  const LocalIndex item = part * block_warps + this_warp();
  if (item >= step.item_count) return;
  Tile<T, 1, true> tile{step.vectors, column, {}};
  multiply_item(*step.index, step.values, item, tile);
}

template <class Routine>
__device__ __forceinline__ void take_part(const SmallMap<Routine>& step, int part, int column) {
  const auto i = static_cast<LocalIndex>(part * block_threads + threadIdx.x);
  if (i < step.rows) step.routine.bind(column)(i);
}

template <class T>
Offset parts_in(const SmallProduct<T>& step) {
  return parts_covering(step.item_count, block_warps);
}
template <class Routine>
Offset parts_in(const SmallMap<Routine>& step) {
  return parts_covering(step.rows, block_threads);
}

struct StepTickets {
  std::int32_t starts[SmallSteps::most + 1];  // and the end of the last
};

// A step's blocks go on when all earlier blocks have finished. Those of a closed column keep their
// turn too, or the count would run ahead.
__global__ void __launch_bounds__(block_threads, 2)
    take_steps(const __grid_constant__ SmallSteps all, const __grid_constant__ StepTickets tickets,
               int columns, BlockCounts counts, ColumnGate gate) {
  const std::int32_t ticket = take_ticket(counts.started);
  int step = 0;
  while (tickets.starts[step + 1] <= ticket) ++step;
  const std::int32_t first = tickets.starts[step];
  const int column = (ticket - first) % columns;
  const bool is_wanted = gate.is_open(column);
  if (threadIdx.x == 0) {
    for (Vigil vigil; peek(counts.finished) < first && vigil.goes_on(counts.patience);) doze();
    fence();
  }
  __syncthreads();
  if (is_wanted) {
    all.steps[step].branch(
        [&](const auto& which) { take_part(which, (ticket - first) / columns, column); });
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  fence();
  if (atomic_add(counts.finished, 1) + 1 < static_cast<std::int32_t>(gridDim.x)) return;
  fence();
  post(counts.started, 0);
  post(counts.finished, 0);
}

}  // namespace

void enqueue_joined(const SmallSteps& steps, int count, int columns, const BlockCounts& counts,
                    const Outlet& to) {
  StepTickets tickets{};
  for (int s = 0; s < count; ++s) {
    steps.steps[s].visit([&](const auto& step) {
      tickets.starts[s + 1] =
          tickets.starts[s] + static_cast<std::int32_t>(parts_in(step)) * columns;
    });
  }
  enqueue(take_steps, tickets.starts[count], to, steps, tickets, columns, counts,
          to.gate_for(columns));
}

}  // namespace echelon::gpu
