#pragma once

#include <atomic>

#include "base/threads.hpp"

// Loops of the direct solver on threads. Most of its fronts are tiny, and pay nothing for them.
namespace echelon {

// How many parts so many short steps are worth.
inline int parts_for(std::int64_t steps) {
  if (steps < 2 * least_steps_of_part) return 1;
  return static_cast<int>(std::min<std::int64_t>(steps / least_steps_of_part, thread_count()));
}

// Whether test(first, end) holds for all parts of [0, count), which begin on multiples of `unit`.
template <class Index, class Test>
bool holds_in_parts(Index count, std::int64_t steps_each, int unit, Test test) {
  const int parts = parts_for(count * steps_each);
  if (parts == 1) return test(Index{0}, count);
  return Split(count, std::max<std::int64_t>(count / parts, unit), unit).all(test);
}

// Calls work(first, end) for such parts.
template <class Index, class Work>
void work_in_parts(Index count, std::int64_t steps_each, int unit, Work work) {
  holds_in_parts(count, steps_each, unit, [&](Index first, Index end) {
    work(first, end);
    return true;
  });
}

// Calls work(item, part) for each item in turn, in whichever part is free first.
template <class Work>
void hand_out(std::size_t items, int parts, Work work) {
  std::atomic<std::size_t> next{0};
  run_parts(parts, [&](int part) {
    for (std::size_t item = next++; item < items; item = next++) work(item, part);
  });
}

}  // namespace echelon
