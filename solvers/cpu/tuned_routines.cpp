// The launchers of fused routines. The compiler vectorises the routines' bodies for each target.

#include <atomic>

#include "base/threads.hpp"
#include "solvers/cpu/simd_dispatch.hpp"
#include "solvers/cpu/tuned_kernels.hpp"
#include "solvers/sparse/summation_order.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/tuned_routines.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if ECHELON_TUNED_TARGET
HWY_BEFORE_NAMESPACE();
namespace echelon::HWY_NAMESPACE {

template <class Routine>
HWY_INLINE void map_rows(const Routine& routine, int task, LocalIndex first, LocalIndex end) {
  const auto body = routine.bind(task);
  if constexpr (requires { body.term(0); }) {
    int g = 0;
    for (; g + 2 <= body.terms; g += 2) {
      const auto one = body.term(g);
      const auto other = body.term(g + 1);
      ECHELON_INDEPENDENT_ITERATIONS
      for (Offset i = first; i < end; ++i) body.target[i] = other(i, one(i, body.target[i]));
    }
    if (g == body.terms) return;
    const auto last = body.term(g);
    ECHELON_INDEPENDENT_ITERATIONS
    for (Offset i = first; i < end; ++i) body.target[i] = last(i, body.target[i]);
  } else {
    ECHELON_INDEPENDENT_ITERATIONS
    for (Offset i = first; i < end; ++i) body(i);
  }
}

// Row first + l goes into lane l.
template <int sum_count, class Body>
HWY_INLINE void add_to_lanes(const Body& body, Offset first, int count,
                             double (&lanes)[sum_count][lane_count]) {
  ECHELON_INDEPENDENT_ITERATIONS
  for (int l = 0; l < count; ++l) {
    Partial<sum_count> partial;
    for (int s = 0; s < sum_count; ++s) partial.of[s] = lanes[s][l];
    body(first + l, partial);
    for (int s = 0; s < sum_count; ++s) lanes[s][l] = partial.of[s];
  }
}

// Adds a thread's own sums to those that all share.
HWY_NOINLINE void hand_in(const ExactSum* own, int count, ExactSum* shared) {
  for (int s = 0; s < count; ++s) {
    for (int w = 0; w < ExactSum::size; ++w) {
      if (own[s].words[w] == 0) continue;
      std::atomic_ref(shared[s].words[w]).fetch_add(own[s].words[w], std::memory_order_relaxed);
    }
  }
}

template <class Routine>
HWY_INLINE void reduce_rows(const Routine& routine, int task, LocalIndex first, LocalIndex end,
                            LocalIndex block) {
  const auto body = routine.bind(task);
  ExactSum* const shared = routine.sums + task * Routine::sum_count;
  ExactSum own[Routine::sum_count];
  ExactSum* const sums = is_within_part() ? own : shared;
  if (sums == own) std::fill_n(own, Routine::sum_count, ExactSum{});
  for (; first < end; first += block) {
    const LocalIndex block_end = std::min(first + block, end);
    HWY_ALIGN double lanes[Routine::sum_count][lane_count] = {};
    LocalIndex i = first;
    for (; i + lane_count <= block_end; i += lane_count) add_to_lanes(body, i, lane_count, lanes);
    if (i < block_end) add_to_lanes(body, i, block_end - i, lanes);
    for (int s = 0; s < Routine::sum_count; ++s) add_to(sums[s], fold_lanes(lanes[s]));
  }
  if (sums == own) hand_in(own, Routine::sum_count, shared);
}

template <class Routine>
HWY_FLATTEN void launch_routine(const Routine& routine, const Launch& launch, LocalIndex from,
                                LocalIndex to) {
  if constexpr (MapRoutine<Routine>) {
    // All tasks take one chunk of rows before the next, so a vector that they share stays in cache.
    constexpr LocalIndex chunk = 16 * largest_sum_block;
    for (LocalIndex first = from, end = from; first < to; first = end) {
      end = first + std::min(chunk, to - first);
      for (int task = 0; task < launch.tasks; ++task) {
        if (!launch.is_open(task)) continue;
        if constexpr (ReductionRoutine<Routine>) {
          reduce_rows(routine, task, first, end, launch.block);
        } else {
          map_rows(routine, task, first, end);
        }
      }
    }
  } else {
    for (int task = 0; task < launch.tasks; ++task) {
      if (launch.is_open(task)) routine(task);
    }
  }
}

template <class T>
void run_routine(const AnyRoutine<T>& routine, const Launch& launch, LocalIndex first,
                 LocalIndex end) {
  routine.visit([&](const auto& which) { launch_routine(which, launch, first, end); });
}

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace echelon {

template <class T>
RoutineRunner<T> tuned_routine_runner(SimdTarget target) {
  return ECHELON_SIMD_FUNCTION(RoutineRunner<T>, target, run_routine<T>);
}

#define INSTANTIATE(T) template RoutineRunner<T> tuned_routine_runner<T>(SimdTarget);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
#endif
