#include <algorithm>

#include "solvers/cuda/launch.cuh"
#include "solvers/cuda/routines.hpp"

// The kernels of routines. A task has `parts` consecutive blocks of threads, and no result depends
// on how many that is. Their bounds ask for only one resident block, or ptxas would spill some
// routines' registers to fit more.
namespace echelon::gpu {
namespace {

// Enough to fill the largest card twice. With more, threads would have less to do each, and closed
// gates and the atomics of a reduction would cost more.
constexpr Offset most_parts = 2048;
constexpr Offset most_blocks = 65536;

// A warp fetches and clears the digits, and finds the few that are in use. One thread rounds those.
__device__ __forceinline__ void round_sum(const RoundSums& sums, Offset s) {
  ExactSum& digits = shared_array<ExactSum, block_warps>()[this_warp()];
  int lowest = ExactSum::digits;
  int highest = 0;
#pragma unroll
  for (int w = this_lane(); w < ExactSum::size; w += lane_count) {
    const std::int64_t word = sums.totals[s].words[w];
    digits.words[w] = word;
    sums.shares[s].words[w] = 0;
    if (word == 0 || w >= ExactSum::digits) continue;
    lowest = w < lowest ? w : lowest;
    highest = w;
  }
#pragma unroll
  for (int distance = lane_count / 2; distance > 0; distance /= 2) {
    const int lower = __shfl_down_sync(whole_warp, lowest, distance);
    const int higher = __shfl_down_sync(whole_warp, highest, distance);
    lowest = lower < lowest ? lower : lowest;
    highest = higher > highest ? higher : highest;
  }
  __syncwarp();
  if (this_lane() == 0) sums.values[s] = round_and_spoil(digits, lowest, highest);
  __syncwarp();
}

__global__ void __launch_bounds__(block_threads, 1) round_sums(DueSums due) {
  const Offset s = Offset{blockIdx.x} * block_warps + this_warp();
  if (s < due.count) round_sum(due.routine, s);
}

template <class Routine>
__global__ void __launch_bounds__(block_threads, 1)
    run_scalar(Routine routine, Launch launch, DueSums due) {
#pragma unroll 1
  for (int s = this_warp(); s < due.count; s += block_warps) round_sum(due.routine, s);
  if (due.count > 0) __syncthreads();
  const Offset task = Offset{blockIdx.x} * block_threads + threadIdx.x;
  if (task < launch.tasks && launch.is_open(static_cast<int>(task)))
    routine(static_cast<int>(task));
}

template <class Routine>
__global__ void __launch_bounds__(block_threads, 1)
    run_map(Routine routine, Launch launch, unsigned parts) {
  const auto task = static_cast<int>(blockIdx.x / parts);
  if (!launch.is_open(task)) return;
  const auto body = routine.bind(task);
  const auto first = static_cast<LocalIndex>(blockIdx.x % parts * block_threads + threadIdx.x);
  const auto stride = static_cast<LocalIndex>(parts * block_threads);
#pragma unroll 1
  for (LocalIndex i = first; i < launch.rows; i += stride) body(i);
}

// A warp sums one block of rows, and adds the result to `words`, which are ExactSums.
template <int sum_count, class Body>
__device__ __forceinline__ void sum_rows(const Body& body, LocalIndex first, LocalIndex end,
                                         std::int64_t* words) {
  Partial<sum_count> partial = {};
#pragma unroll 4
  for (LocalIndex i = first + this_lane(); i < end; i += lane_count) body(i, partial);
#pragma unroll
  for (int s = 0; s < sum_count; ++s) {
    const double total = fold_warp(partial.of[s]);
    if (this_lane() != 0) continue;
    split_into_digits(total, [sum = words + s * ExactSum::size](int word, std::int64_t amount) {
      atomic_add(sum + word, amount);
    });
  }
}

// Sums gather in shared memory, so a block of threads ends with a few global atomics in all.
template <class Routine>
__global__ void __launch_bounds__(block_threads, 1)
    run_reduction(Routine routine, Launch launch, unsigned parts) {
  const auto task = static_cast<int>(blockIdx.x / parts);
  if (!launch.is_open(task)) return;
  constexpr unsigned word_count = Routine::sum_count * ExactSum::size;
  std::int64_t* words = shared_array<std::int64_t, word_count>();
  for (unsigned w = threadIdx.x; w < word_count; w += block_threads) words[w] = 0;
  __syncthreads();

  const auto body = routine.bind(task);
  const auto warp = static_cast<LocalIndex>(blockIdx.x % parts * block_warps + this_warp());
  const auto stride = static_cast<LocalIndex>(parts * block_warps * launch.block);
#pragma unroll 1
  for (LocalIndex first = warp * launch.block; first < launch.rows; first += stride) {
    const LocalIndex end = first + launch.block;
    sum_rows<Routine::sum_count>(body, first, end < launch.rows ? end : launch.rows, words);
  }
  __syncthreads();

  ExactSum* sums = routine.sums + Offset{task} * Routine::sum_count;
  for (unsigned w = threadIdx.x; w < word_count; w += block_threads) {
    if (words[w] != 0) atomic_add(&sums[w / ExactSum::size].words[w % ExactSum::size], words[w]);
  }
}

unsigned parts_for(const Launch& launch, Offset rows_per_part) {
  const Offset most = std::clamp<Offset>(most_blocks / launch.tasks, 1, most_parts);
  return static_cast<unsigned>(std::min(parts_covering(launch.rows, rows_per_part), most));
}

template <class Routine>
void enqueue_one(const Routine& routine, const Launch& launch, const DueSums& first,
                 const Outlet& to) {
  if constexpr (ReductionRoutine<Routine>) {
    const unsigned parts = parts_for(launch, Offset{launch.block} * block_warps);
    enqueue(run_reduction<Routine>, Offset{parts} * launch.tasks, to, routine, launch, parts);
  } else if constexpr (MapRoutine<Routine>) {
    const unsigned parts = parts_for(launch, block_threads);
    enqueue(run_map<Routine>, Offset{parts} * launch.tasks, to, routine, launch, parts);
  } else if constexpr (!std::is_same_v<Routine, RoundSums>) {
    enqueue(run_scalar<Routine>, parts_covering(launch.tasks, block_threads), to, routine, launch,
            first);
  }
}

}  // namespace

void enqueue_rounding(const DueSums& sums, const Outlet& to) {
  enqueue(round_sums, parts_covering(sums.count, block_warps), to, sums);
}

bool fit_one_block(const DueSums& sums, const Launch& scalar_launch) {
  return sums.count <= 4 * block_warps && scalar_launch.tasks <= block_threads;
}

template <class T>
void enqueue_routine(const AnyRoutine<T>& routine, const Launch& launch, const DueSums& first,
                     const Outlet& to) {
  routine.visit([&](const auto& which) { enqueue_one(which, launch, first, to); });
}

#define INSTANTIATE(T)                                                                  \
  template void enqueue_routine<T>(const AnyRoutine<T>&, const Launch&, const DueSums&, \
                                   const Outlet&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
