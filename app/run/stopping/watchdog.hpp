#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "app/run/stopping/stop_requests.hpp"

namespace echelon {

// Reading, set-up and validation can run for minutes with no point at which the ranks could agree
// to stop. So while it is armed, this ends the process with exit 75 if a request to stop has waited
// too long.
class Watchdog {
 public:
  using Patience = std::chrono::duration<double>;
  // Runs on another thread, and calls neither MPI nor HDF5.
  using LastWords = std::function<void(StopCause)>;

  // Collective.
  Watchdog(const Communicator& comm, const StopRequests& requests, LastWords last_words);

  // A request may then wait for `patience`, and at least a second. `prepare` runs first, and never
  // while the last words do.
  void arm(Patience patience, const std::function<void()>& prepare);
  // Once every rank has returned from this, none has been ended, or will be.
  void disarm();

 private:
  void watch(const std::stop_token& stop);

  const StopRequests& requests_;
  bool is_root_;
  LastWords last_words_;
  std::mutex mutex_;
  std::condition_variable_any sleep_;
  std::optional<Patience> patience_;  // there while it is armed
  std::optional<StopRequests::Clock::time_point> asked_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace echelon
