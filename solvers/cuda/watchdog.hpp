#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <thread>

#include "comm/communicator.hpp"

namespace echelon::gpu {

// For a rank that has given up on an NCCL call after that long.
Error nccl_timeout(std::chrono::seconds waited);

// Ends the process when a guarded call blocks the host for too long, as those of a blocking NCCL
// communicator do while they wait for a rank that never connects. The launcher then ends the other
// ranks. A guest may not end the process, so there it does nothing.
class Watchdog {
 public:
  using Clock = std::chrono::steady_clock;

  // Guards the calls made while it lives. One at a time. A `cause` is printed in place of the
  // timeout's own message.
  class Guard {
   public:
    Guard(Watchdog& dog, std::chrono::seconds limit, std::string cause = {}) : dog_(dog) {
      dog_.set({Clock::now() + limit, limit, std::move(cause)});
    }
    ~Guard() { dog_.set({}); }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

   private:
    Watchdog& dog_;
  };

  explicit Watchdog(const Communicator& comm);

 private:
  struct Alarm {
    Clock::time_point deadline = Clock::time_point::max();
    std::chrono::seconds limit{};
    std::string cause;
  };

  void set(Alarm alarm);
  void watch(const std::stop_token& stop, int rank);

  std::mutex mutex_;
  Alarm alarm_;
  std::jthread thread_;  // last, since it reads the others
};

}  // namespace echelon::gpu
