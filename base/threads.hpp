#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

// The threads of a rank. Work is cut into parts, and no result may depend on where the cuts are.
// Only the thread that started the parts calls MPI, and not from within one.
namespace echelon {

struct Threads {
  int count = 1;
  bool are_shared = false;  // with the other solvers of this process that are at work
};

// While it lives, the work that this thread starts has these threads. Outside one, it has none.
class ThreadScope {
 public:
  explicit ThreadScope(Threads threads);
  ~ThreadScope();
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;

 private:
  Threads outer_;
};

// How many parts are worth making: 1 within a part.
int thread_count();
// Whether other parts may be running beside the caller.
bool is_within_part();

// Calls work(part) for each, and throws what the lowest failing part threw. Equal numbers of parts
// go to the same threads, which so find the memory that they touched first.
void run_parts(int parts, const std::function<void(int)>& work);
// The same, and tells whether test(part) held for each.
template <class Test>
bool all_parts(int parts, Test test) {
  std::vector<char> held(parts);
  run_parts(parts, [&](int part) { held[part] = test(part) ? 1 : 0; });
  return std::ranges::count(held, 0) == 0;
}

// Consecutive parts of [0, count), of which there is at least one.
template <class Index>
class Split {
 public:
  // From 0 to `count`, and ascending.
  explicit Split(std::vector<Index> borders) : borders_(std::move(borders)) {}
  // A part for each thread, as far as each has `least`. They begin on multiples of `unit`.
  Split(Index count, std::int64_t least, std::int64_t unit = 1) : borders_{0} {
    const auto size = static_cast<std::int64_t>(count);
    const std::int64_t parts = std::min<std::int64_t>(size / least, thread_count());
    for (std::int64_t part = 1; part < parts; ++part) {
      borders_.push_back(static_cast<Index>(size * part / parts / unit * unit));
    }
    borders_.push_back(count);
  }

  int parts() const { return static_cast<int>(borders_.size()) - 1; }
  Index first(int part) const { return borders_[part]; }
  Index end(int part) const { return borders_[part + 1]; }

  // Calls work(first, end) for each part.
  template <class Work>
  void each(Work work) const {
    run_parts(parts(), [&](int part) { work(first(part), end(part)); });
  }
  // The same, and lists what it returns.
  template <class Work>
  auto map(Work work) const {
    using Result = std::invoke_result_t<Work, Index, Index>;
    static_assert(!std::is_same_v<Result, bool>, "parts would share a word: use `all`");
    std::vector<Result> results(parts());
    run_parts(parts(), [&](int part) { results[part] = work(first(part), end(part)); });
    return results;
  }
  // The same, and joins the results in their order. `join` must be exactly associative.
  template <class Work, class Join>
  auto reduce(Work work, Join join) const {
    auto results = map(work);
    auto total = std::move(results.front());
    for (int part = 1; part < parts(); ++part) total = join(std::move(total), results[part]);
    return total;
  }
  template <class Work>
  auto sum(Work work) const {
    static_assert(std::is_integral_v<std::invoke_result_t<Work, Index, Index>>);
    return reduce(work, std::plus<>());
  }
  template <class Test>
  bool all(Test test) const {
    return all_parts(parts(), [&](int part) { return test(first(part), end(part)); });
  }

 private:
  std::vector<Index> borders_;
};

// So many steps of a few instructions each take longer than waking a thread.
constexpr std::int64_t least_steps_of_part = 16384;

// For a loop whose steps are that short.
template <class Index>
Split<Index> split_evenly(Index count) {
  return {count, least_steps_of_part, 512};
}

// Calls step(i) for each i below `count`.
template <class Index, class Step>
void for_each_index(Index count, Step step) {
  split_evenly(count).each([&](Index first, Index end) {
    const Step own = step;  // so that no store can seem to change what it captures
    for (Index i = first; i < end; ++i) own(i);
  });
}

template <class T>
void copy_in_parts(const T* from, std::size_t count, T* to) {
  split_evenly(count).each(
      [=](std::size_t first, std::size_t end) { std::copy(from + first, from + end, to + first); });
}

template <class T>
void fill_in_parts(T* to, std::size_t count, std::type_identity_t<T> value) {
  split_evenly(count).each(
      [=](std::size_t first, std::size_t end) { std::fill(to + first, to + end, value); });
}

}  // namespace echelon
