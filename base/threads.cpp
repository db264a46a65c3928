#include "base/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <exception>

namespace echelon {
namespace {

thread_local Threads own_threads;
thread_local bool within_part = false;
std::atomic<int> sharing_scopes{0};

// The child of a fork has lost OpenMP's threads, and would wait for them for ever.
std::atomic<bool> is_forked{false};
[[maybe_unused]] const int watches_forks =
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

// Returns those that this thread had.
Threads take_threads(Threads threads) {
  sharing_scopes += (threads.are_shared ? 1 : 0) - (own_threads.are_shared ? 1 : 0);
  return std::exchange(own_threads, threads);
}

}  // namespace

ThreadScope::ThreadScope(Threads threads) : outer_(take_threads(threads)) {}

ThreadScope::~ThreadScope() { take_threads(outer_); }

int thread_count() {
  if (within_part || own_threads.count == 1 || is_forked) return 1;
  if (!own_threads.are_shared) return own_threads.count;
  return omp_in_parallel() != 0 ? 1 : std::max(own_threads.count / sharing_scopes, 1);
}

bool is_within_part() { return within_part; }

void run_parts(int parts, const std::function<void(int)>& work) {
  // The team keeps its size where there are fewer parts, or OpenMP would end the idle threads.
  const int team = parts > 1 ? thread_count() : 1;
  if (team == 1) {
    for (int part = 0; part < parts; ++part) work(part);
    return;
  }
  std::vector<std::exception_ptr> failures(parts);
#pragma omp parallel for num_threads(team) schedule(static, 1) default(none) \
    shared(parts, work, failures)
  for (int part = 0; part < parts; ++part) {
    within_part = true;
    try {
      work(part);
    } catch (...) {
      failures[part] = std::current_exception();
    }
    within_part = false;
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace echelon
