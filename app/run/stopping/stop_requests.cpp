#include "app/run/stopping/stop_requests.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

constexpr double seconds_between_agreements = 0.01;
constexpr double longest_margin = 60;

std::atomic<StopCause> signalled{StopCause::none};
static_assert(std::atomic<StopCause>::is_always_lock_free);

// A job script may follow Slurm's SIGTERM with a signal of its own.
void note_signal(int number) {
  if (number == SIGTERM) signalled = StopCause::sigterm;
  StopCause none = StopCause::none;
  signalled.compare_exchange_strong(none,
                                    number == SIGUSR1 ? StopCause::sigusr1 : StopCause::sigusr2);
}

double seconds_since(StopRequests::Clock::time_point start) {
  return std::chrono::duration<double>(StopRequests::Clock::now() - start).count();
}

}  // namespace

std::string reason_for(StopCause cause) {
  switch (cause) {
    case StopCause::sigusr1:
      return "on SIGUSR1";
    case StopCause::sigusr2:
      return "on SIGUSR2";
    case StopCause::sigterm:
      return "on SIGTERM";
    case StopCause::job_end:
      return "as SLURM_JOB_END_TIME is near";
    case StopCause::wall_time:
    case StopCause::iterations:
    case StopCause::none:
      break;
  }
  return "as `stop_after` asks";
}

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  sigset_t caught;
  sigemptyset(&caught);
  // MPICH's ch3 takes SIGUSR1 for itself.
  for (const int number : {SIGUSR1, SIGUSR2, SIGTERM}) {
    sigaction(number, &action, nullptr);
    sigaddset(&caught, number);
  }
  pthread_sigmask(SIG_UNBLOCK, &caught, nullptr);
}

void StopRequests::stop_before_job_ends(Log& log) {
  const char* const text = std::getenv("SLURM_JOB_END_TIME");
  if (text == nullptr || *text == '\0') return;
  const std::optional<std::int64_t> end = parse_integer(text);
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const double left = end ? static_cast<double>(*end) - now.count() : 0;
  // The variable stays as it is when a job's limit is raised.
  if (!end || left < -longest_margin) {
    log.warn(fmt::format("SLURM_JOB_END_TIME is ignored, since `{}` is no time to come", text));
    return;
  }
  job_end_ = seconds_since(launch_) + left - std::min(longest_margin, left / 4);
}

void StopRequests::leave_time_for_write(double seconds) {
  longest_write_ = std::max(longest_write_.load(), seconds);
}

StopCause StopRequests::seen_here() const {
  if (signalled != StopCause::none) return signalled;
  const double now = seconds_since(launch_);
  // One write may be under way, and the last comes after it.
  if (job_end_ && now + 2 * longest_write_ >= *job_end_) return StopCause::job_end;
  return wall_time_ && now >= *wall_time_ ? StopCause::wall_time : StopCause::none;
}

StopCause StopRequests::agree() const {
  return static_cast<StopCause>(comm_.max(static_cast<int>(seen_here())));
}

bool Pacer::due(const Communicator& comm) {
  if (++turns_ < stride_) return false;
  const double now = comm.max(seconds_since(start_));
  const auto turns = static_cast<double>(turns_);
  const double fitting = turns * seconds_between_agreements / std::max(now - seconds_, 1e-9);
  stride_ = static_cast<std::int64_t>(std::clamp(fitting, 1.0, 2.0 * static_cast<double>(stride_)));
  seconds_ = now;
  turns_ = 0;
  return true;
}

}  // namespace echelon
