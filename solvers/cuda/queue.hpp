#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "comm/communicator.hpp"
#include "solvers/cuda/runtime.hpp"

namespace echelon::gpu {

// A rank's streams, and the one place where the host waits for them and learns of their faults.
class Queue {
 public:
  // Returns what has gone wrong between the ranks, or nothing.
  using Watch = std::function<std::string()>;

  Queue(const Communicator& comm, std::chrono::seconds timeout);

  // All kernels and copies, set-up included.
  cudaStream_t main() const { return main_.get(); }
  // Messages, which overlap with work on the main stream and always join it again.
  cudaStream_t side() const { return side_.get(); }
  // In device memory. A kernel sets it when it gives up waiting, and synchronize then fails.
  std::int32_t* stall_flag() const { return static_cast<std::int32_t*>(stall_flag_.get()); }
  std::chrono::seconds timeout() const { return timeout_; }

  // For work that a lost rank can leave unfinished for ever: waits now poll, with a deadline.
  void set_watch(Watch watch) { watch_ = std::move(watch); }

  void wait_for(cudaStream_t stream) const;
  // Waits for all work, and fails unless its results can be trusted.
  void synchronize() const;
  // Waits for all work, for a destructor. A fault is left for a later call to report.
  void settle() const noexcept;

  // For a fault that the other ranks cannot hear of: prints it and ends the job. A lone rank
  // or a guest throws.
  [[noreturn]] void fail(const std::string& message) const;

 private:
  cudaError_t poll(cudaStream_t stream) const;

  const Communicator& comm_;
  std::chrono::seconds timeout_;
  Stream main_;
  Stream side_;
  DeviceMemory stall_flag_;
  PinnedMemory stall_copy_;
  Watch watch_;
};

}  // namespace echelon::gpu
