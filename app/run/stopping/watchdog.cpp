#include "app/run/stopping/watchdog.hpp"

#include <algorithm>
#include <cstdlib>

namespace echelon {
namespace {

using namespace std::chrono_literals;

constexpr Watchdog::Patience least_patience = 1s;
constexpr auto turn_of_rank_0 = 2s;
constexpr auto time_for_last_words = 500ms;

}  // namespace

Watchdog::Watchdog(const Communicator& comm, const StopRequests& requests, LastWords last_words)
    : requests_(requests), is_root_(comm.is_root()), last_words_(std::move(last_words)) {
  comm.agree(
      [this] { thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); }); });
}

void Watchdog::arm(Patience patience, const std::function<void()>& prepare) {
  const std::lock_guard lock(mutex_);
  prepare();
  patience_ = std::max(patience, least_patience);
}

void Watchdog::disarm() {
  const std::lock_guard lock(mutex_);
  patience_.reset();
  asked_.reset();
}

// Rank 0 speaks. Slurm signals every rank, and reports 75 only if all end by themselves, so there
// they leave together. Elsewhere a rank that outlives rank 0's turn was the only one asked.
void Watchdog::watch(const std::stop_token& stop) {
  const bool under_srun = std::getenv("SLURM_STEP_ID") != nullptr;
  const auto delay = is_root_ || under_srun ? 0s : turn_of_rank_0;
  std::unique_lock lock(mutex_);
  while (!sleep_.wait_for(lock, stop, 50ms, [&] { return stop.stop_requested(); })) {
    const StopCause cause = requests_.seen_here();
    if (!patience_ || cause == StopCause::none) continue;
    const auto now = StopRequests::Clock::now();
    if (!asked_) asked_ = now;
    if (now - *asked_ < *patience_ + delay) continue;
    if (is_root_ || !under_srun) last_words_(cause);
    if (under_srun) std::this_thread::sleep_until(now + time_for_last_words);
    std::_Exit(static_cast<int>(ExitCode::stopped));
  }
}

}  // namespace echelon
