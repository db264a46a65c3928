#include "io/files/damage_guard.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "base/error.hpp"
#include "comm/waiting.hpp"

namespace echelon {
namespace {

constexpr std::int64_t least_seconds = 4;
constexpr std::int64_t most_metadata_seconds = 120;
constexpr std::int64_t bytes_per_second = 1 << 20;  // far slower than any real read
constexpr std::size_t handler_stack_bytes = 1U << 17U;

std::atomic<const DamageGuard*> active{nullptr};

std::string message(const std::filesystem::path& file, std::string_view library,
                    std::string_view fate) {
  return printable(
      fmt::format("error: {}: it is damaged: reading it made {} {}\n"
                  "  copy or write it again; if other programs read it well, please report this\n",
                  file.string(), library, fate));
}

}  // namespace

// UCX aborts when a link fails, inside an MPI call or on a thread of its own, and a launcher or a
// user may send these signals too.
bool DamageGuard::is_to_blame(int signal, const siginfo_t& details) const {
  if (signal == SIGVTALRM) return true;
  const bool sent = details.si_code <= 0 && details.si_pid != ::getpid();
  return !sent && ::pthread_equal(::pthread_self(), reader_) != 0 && !Waiting::under_way();
}

void DamageGuard::end_process(int signal, siginfo_t* details, void* /*context*/) {
  const DamageGuard* guard = active.load();
  if (guard == nullptr || !guard->is_to_blame(signal, *details)) {
    // The signal goes to whoever had it before, once this returns. A fault comes again by itself.
    if (guard != nullptr) {
      const auto k = std::ranges::find(signals, signal) - signals.begin();
      ::sigaction(signal, &guard->old_actions_[k], nullptr);
    }
    if (details->si_code <= 0) ::raise(signal);
    return;
  }
  if (!guard->first_) ::sleep(3);
  const std::string& text = signal == SIGVTALRM ? guard->stalled_ : guard->crashed_;
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
  ::_exit(static_cast<int>(ExitCode::bad_input));
}

DamageGuard::DamageGuard(const std::filesystem::path& file, std::string_view library, bool first)
    : crashed_(message(file, library, "crash")),
      stalled_(message(file, library, "run on without end")),
      first_(first),
      outer_(active.load()),
      stack_(handler_stack_bytes) {
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(file, unknown);
  if (!unknown) file_bytes_ = static_cast<std::int64_t>(size);
  std::fflush(stdout);

  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGVTALRM;
  has_timer_ = ::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) == 0;
  active = this;

  stack_t stack{};
  stack.ss_sp = stack_.data();
  stack.ss_size = stack_.size();
  ::sigaltstack(&stack, &old_stack_);
  struct sigaction action {};
  action.sa_sigaction = end_process;
  action.sa_flags = SA_ONSTACK | SA_SIGINFO;
  for (std::size_t k = 0; k < signals.size(); ++k)
    ::sigaction(signals[k], &action, &old_actions_[k]);
}

DamageGuard::~DamageGuard() {
  if (has_timer_) ::timer_delete(timer_);
  for (std::size_t k = 0; k < signals.size(); ++k)
    ::sigaction(signals[k], &old_actions_[k], nullptr);
  ::sigaltstack(&old_stack_, nullptr);
  active = outer_;
}

StallLimit::StallLimit(std::int64_t bytes) {
  const DamageGuard* guard = active.load();
  if (guard == nullptr || !guard->has_timer_) return;
  itimerspec limit{};
  limit.it_value.tv_sec = least_seconds + bytes / bytes_per_second +
                          std::min(guard->file_bytes_ / bytes_per_second, most_metadata_seconds);
  ::timer_settime(guard->timer_, 0, &limit, &outer_);
}

StallLimit::~StallLimit() {
  const DamageGuard* guard = active.load();
  if (guard != nullptr && guard->has_timer_) ::timer_settime(guard->timer_, 0, &outer_, nullptr);
}

}  // namespace echelon
