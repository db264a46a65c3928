#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "comm/communicator.hpp"
#include "solvers/cuda/launcher.hpp"
#include "solvers/cuda/patience.hpp"
#include "solvers/cuda/runtime.hpp"

namespace echelon::gpu {

// A rank's streams, and the one place where the host waits for them and learns of their faults. No
// wait outlasts the timeout.
class Queue {
 public:
  // Returns what has gone wrong between the ranks, or nothing. It is told of a failure that it has
  // not seen itself.
  using Watch = std::function<std::string(const Error* failure)>;

  Queue(const Communicator& comm, std::chrono::seconds timeout);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // All kernels and copies, set-up included. Ask for it anew each time, since the launcher may be
  // holding work back.
  cudaStream_t main() const { return launcher_->outlet().stream; }
  Launcher& launcher() const { return *launcher_; }
  // Messages, which overlap with work on the main stream and always join it again.
  cudaStream_t side() const { return side_.get(); }
  Patience patience() const;
  std::chrono::seconds timeout() const { return timeout_; }

  // For work that a lost rank can leave unfinished for ever.
  void set_watch(Watch watch) { watch_ = std::move(watch); }

  // Each fails unless the results can be trusted.
  void wait_for(cudaStream_t stream) const;
  void wait_for(const Event& event) const;
  void synchronize() const { wait_for(main()); }
  // Waits for all work, for a destructor, and is false if some does not end. A fault is left for a
  // later call to report.
  bool settle() const noexcept { return settle(side()); }
  // The same for the main stream and another.
  bool settle(cudaStream_t other) const noexcept;
  // Frees memory once no work uses it. CUDA would wait for work that never ends, so then it leaks.
  template <class Memory>
  void free(Memory memory) const noexcept {
    if (!settle()) static_cast<void>(memory.release());
  }

  // For a fault that the other ranks cannot hear of: prints it and ends the job. A lone rank
  // or a guest throws.
  [[noreturn]] void fail(const std::string& message) const;

 private:
  // What kernels tell each other. Each has a line of the cache to itself.
  enum Word { stalled = 0, started = 32, finished = 64, word_count = 96 };

  std::int32_t* word(Word which) const { return static_cast<std::int32_t*>(words_.get()) + which; }
  void wait_until(const std::function<cudaError_t()>& query) const;
  [[noreturn]] void give_up() const;
  [[noreturn]] void end_job(const Error& error) const;

  const Communicator& comm_;
  std::chrono::seconds timeout_;
  Stream main_;
  Stream side_;
  DeviceMemory words_;
  PinnedMemory stall_news_;
  std::unique_ptr<Launcher> launcher_;
  Watch watch_;
  mutable bool is_stuck_ = false;  // so that each destructor need not wait for the timeout again
};

}  // namespace echelon::gpu
