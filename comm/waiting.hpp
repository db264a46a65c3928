#pragma once

#include <chrono>

namespace echelon {

// Counts its lifetime as time that this rank spends on the others: sending, receiving or waiting.
// All ranks leave a phase together, so only the rest of their time shows how work was shared.
class Waiting {
 public:
  Waiting() {
    if (depth_++ == 0) total_ -= Clock::now().time_since_epoch();
  }
  ~Waiting() {
    if (--depth_ == 0) total_ += Clock::now().time_since_epoch();
  }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

  // Since this thread started. Not for use inside a wait.
  static double seconds() { return std::chrono::duration<double>(total_).count(); }
  static bool under_way() { return depth_ > 0; }

 private:
  using Clock = std::chrono::steady_clock;

  static inline thread_local int depth_ = 0;
  static inline thread_local Clock::duration total_{};
};

}  // namespace echelon
