#pragma once

#include <pthread.h>

#include <mutex>
#include <vector>

// OpenMP ends the process when it cannot start a thread, so they are tried beforehand.
namespace echelon {

// Idle threads with the stacks of OpenMP's, as many of those wanted as the limits allow.
class TrialThreads {
 public:
  explicit TrialThreads(int wanted);
  ~TrialThreads();
  TrialThreads(const TrialThreads&) = delete;
  TrialThreads& operator=(const TrialThreads&) = delete;

  int started() const { return static_cast<int>(threads_.size()); }

 private:
  std::mutex gate_;
  std::vector<pthread_t> threads_;
};

// How many more threads leave most of the address space under `ulimit -v` to the work.
int threads_within_address_space();

}  // namespace echelon
