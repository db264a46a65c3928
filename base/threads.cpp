#include "base/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <cfenv>
#include <chrono>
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

using Clock = std::chrono::steady_clock;

// Where other programs hold the cores, a team waits for its absent threads longer than they would
// have worked. The parts then stay on the caller's thread for a while.
class Crowding {
 public:
  bool is_resting(Clock::time_point now) const { return now.time_since_epoch() < rests_until_; }

  void record(Clock::time_point start, Clock::duration longest_part) {
    const Clock::time_point now = Clock::now();
    waste_ = std::max(waste_ + (now - start) - 3 * longest_part / 2, Clock::duration{});
    if (waste_ > most_waste) rests_until_ = now.time_since_epoch() + 20 * std::exchange(waste_, {});
  }

 private:
  static constexpr std::chrono::milliseconds most_waste{20};

  Clock::duration waste_{};
  Clock::duration rests_until_{};
};
constinit thread_local Crowding crowding;

struct PartOutcome {
  std::exception_ptr failure;
  Clock::duration time{};
};

// With the caller's rounding, which the threads of its own program need not have.
PartOutcome run_part(const std::function<void(int)>& work, int part, const std::fenv_t& rounding) {
  const Clock::time_point start = Clock::now();
  PartOutcome outcome;
  std::fenv_t own;
  std::fegetenv(&own);
  std::fesetenv(&rounding);
  within_part = true;
  try {
    work(part);
  } catch (...) {
    outcome.failure = std::current_exception();
  }
  within_part = false;
  std::fesetenv(&own);
  outcome.time = Clock::now() - start;
  return outcome;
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
  const Clock::time_point start = team > 1 ? Clock::now() : Clock::time_point();
  if (team == 1 || crowding.is_resting(start)) {
    for (int part = 0; part < parts; ++part) work(part);
    return;
  }
  std::fenv_t rounding;
  std::fegetenv(&rounding);
  std::vector<PartOutcome> outcomes(parts);
#pragma omp parallel for num_threads(team) schedule(static, 1) default(none) \
    shared(parts, work, rounding, outcomes)
  for (int part = 0; part < parts; ++part) outcomes[part] = run_part(work, part, rounding);

  // More threads than processors are the user's wish.
  static const int processors = omp_get_num_procs();
  if (parts <= team && team <= processors) {
    crowding.record(start, std::ranges::max_element(outcomes, {}, &PartOutcome::time)->time);
  }
  for (const PartOutcome& outcome : outcomes) {
    if (outcome.failure) std::rethrow_exception(outcome.failure);
  }
}

}  // namespace echelon
