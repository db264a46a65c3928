#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "comm/communicator.hpp"

namespace echelon::gpu {

// Ends the process when a guarded call blocks the host for too long, as NCCL's do while they wait
// for a rank that never connects. The launcher then ends the other ranks. A guest may not end the
// process, so there it does nothing.
class Watchdog {
 public:
  using Clock = std::chrono::steady_clock;

  // Guards the calls made while it lives. One at a time.
  class Guard {
   public:
    explicit Guard(Watchdog& dog) : dog_(dog) { dog_.deadline_ = Clock::now() + dog_.timeout_; }
    ~Guard() { dog_.deadline_ = Clock::time_point::max(); }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

   private:
    Watchdog& dog_;
  };

  Watchdog(const Communicator& comm, std::chrono::seconds timeout);

 private:
  void watch(const std::stop_token& stop, int rank) const;

  std::chrono::seconds timeout_;
  std::atomic<Clock::time_point> deadline_{Clock::time_point::max()};
  std::jthread thread_;  // last, since it reads the others
};

}  // namespace echelon::gpu
