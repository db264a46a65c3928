#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "base/log.hpp"
#include "comm/communicator.hpp"

namespace echelon {

// Where ranks see different causes, the last of these is named.
enum class StopCause { none, iterations, wall_time, job_end, sigusr2, sigusr1, sigterm };

// Such as "on SIGUSR1".
std::string reason_for(StopCause cause);

// From here on SIGUSR1, SIGUSR2 and SIGTERM only set a flag. Call it before MPI starts.
void catch_stop_signals();

// The signals and deadlines that ask a run to stop.
class StopRequests {
 public:
  using Clock = std::chrono::steady_clock;

  StopRequests(const Communicator& comm, Clock::time_point launch) : comm_(comm), launch_(launch) {}

  // These two come before any other thread looks.
  void stop_after(double seconds) { wall_time_ = seconds; }
  // Heeds SLURM_JOB_END_TIME, if it is set.
  void stop_before_job_ends(Log& log);
  // Moves that deadline forward, so that a write of this length still fits before it.
  void leave_time_for_write(double seconds);

  // What this rank has seen, which no collective work may depend on. Any thread may ask.
  StopCause seen_here() const;
  // What any rank has seen. Collective.
  StopCause agree() const;

 private:
  const Communicator& comm_;
  Clock::time_point launch_;
  std::optional<double> wall_time_;  // in seconds from the launch, as is the next
  std::optional<double> job_end_;
  std::atomic<double> longest_write_ = 0;
};

// Thins out the agreements in a loop to about a hundred a second, however fast it turns. It counts
// turns, and sets the count from the slowest rank's clock, so all ranks agree in the same turn.
class Pacer {
 public:
  // Call it once a turn. Collective.
  bool due(const Communicator& comm);
  // For when the turns to come may be far slower than those so far.
  void start_over() { stride_ = 1; }
  // The slowest rank's time from the start to the last turn that was due.
  double seconds() const { return seconds_; }

 private:
  StopRequests::Clock::time_point start_ = StopRequests::Clock::now();
  double seconds_ = 0;
  std::int64_t stride_ = 1;
  std::int64_t turns_ = 0;
};

}  // namespace echelon
