#pragma once

#include <pthread.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <string>
#include <vector>

// HDF5 and matio trust a file's own bookkeeping, so a damaged file can crash them or send them
// round a loop for ever. Neither can be recovered from, but both can end in a clear message and
// exit 2.
namespace echelon {

// While it lives, a crash of this thread outside MPI is blamed on the file. Main thread only, and
// only around reading: the process ends at once, and nothing is cleaned up.
class DamageGuard {
 public:
  // All ranks but the first wait before they speak, so that the job's end usually silences them.
  DamageGuard(const std::filesystem::path& file, std::string_view library, bool first = true);
  ~DamageGuard();
  DamageGuard(const DamageGuard&) = delete;
  DamageGuard& operator=(const DamageGuard&) = delete;

 private:
  friend class StallLimit;
  static constexpr std::array signals{SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGILL, SIGVTALRM};
  static void end_process(int signal, siginfo_t* details, void* context);
  bool is_to_blame(int signal, const siginfo_t& details) const;

  std::string crashed_;
  std::string stalled_;
  bool first_;
  pthread_t reader_ = ::pthread_self();
  std::int64_t file_bytes_ = 0;
  const DamageGuard* outer_;
  std::vector<char> stack_;  // for the handler, as the crash may be a stack overflow
  stack_t old_stack_{};
  std::array<struct sigaction, signals.size()> old_actions_{};
  timer_t timer_{};
  bool has_timer_ = false;
};

// Under a DamageGuard, bounds the processor time of work that does not communicate. Waiting for a
// slow disk or a busy core does not count. `bytes` is how much data the work unpacks.
class StallLimit {
 public:
  explicit StallLimit(std::int64_t bytes = 0);
  ~StallLimit();
  StallLimit(const StallLimit&) = delete;
  StallLimit& operator=(const StallLimit&) = delete;

 private:
  itimerspec outer_{};
};

}  // namespace echelon
