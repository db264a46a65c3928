#include "app/run/stopping/interruptions.hpp"

#include <algorithm>

#include "io/files/whole_file.hpp"

namespace echelon {
namespace {

Error stop_error(StopCause cause, std::string_view circumstances) {
  return {ExitCode::stopped, fmt::format("stopped {} {}", reason_for(cause), circumstances), true};
}

std::string how_to_go_on(const Case& settings) {
  const bool afresh = settings.checkpoint && settings.checkpoint->restart == Restart::never;
  return fmt::format("run the same command again to go on{}",
                     afresh ? ", without `restart: never`" : "");
}

}  // namespace

Interruptions::Interruptions(const Communicator& comm, const Case& settings,
                             const OutputClaim& claim, StopRequests::Clock::time_point launch,
                             Report& report, Log& log)
    : comm_(comm),
      settings_(settings),
      claim_(claim),
      report_(report),
      requests_(comm, launch),
      watchdog_(comm, requests_, [this](StopCause cause) { say_last_words(cause); }) {
  // Without checkpoints, stopping early could only lose a run that might still have finished.
  if (!settings.checkpoint) return;
  if (const auto seconds = settings.checkpoint->stop_after.seconds) requests_.stop_after(*seconds);
  requests_.stop_before_job_ends(log);
}

void Interruptions::can_resume_from(const std::filesystem::path& file) {
  checkpoint_ = file;
  since_checkpoint_ = {};
}

void Interruptions::check(std::string_view when) const {
  const StopCause cause = requests_.agree();
  if (cause != StopCause::none) throw unsaved(cause, when);
}

void Interruptions::allow_abrupt_end(std::string_view when, double seconds_at_stake) {
  watchdog_.arm(Watchdog::Patience(std::min(seconds_at_stake, since_checkpoint_.elapsed())),
                [&] { take_snapshot(as_unsaved(when)); });
}

void Interruptions::allow_abrupt_end_as_saved(std::string_view when) {
  watchdog_.arm({}, [&] { take_snapshot(as_saved(when)); });
}

// Only a report's last step changes, so those that the snapshot has before it are not copied again.
void Interruptions::take_snapshot(std::string circumstances) {
  std::vector<StepReport> copies = std::move(snapshot_.report.steps);
  std::vector<StepReport> steps = std::exchange(report_.steps, {});
  snapshot_ = {report_, std::move(circumstances)};
  report_.steps = std::move(steps);
  if (!copies.empty()) copies.pop_back();
  copies.insert(copies.end(), report_.steps.begin() + std::ssize(copies), report_.steps.end());
  snapshot_.report.steps = std::move(copies);
}

void Interruptions::say_last_words(StopCause cause) {
  Report& report = snapshot_.report;
  print_error(report.failure.emplace(stop_error(cause, snapshot_.circumstances)));
  try {
    write_whole_file(claim_.report_file(), to_json(report));
  } catch (const Error& error) {
    Log(Log::Level::warnings).warn(fmt::format("no report was written: {}", error.what()));
  }
  claim_.remove_lock_files();
}

void Interruptions::forbid_abrupt_end() {
  watchdog_.disarm();
  comm_.barrier();
}

Error Interruptions::unsaved(StopCause cause, std::string_view when) const {
  return stop_error(cause, as_unsaved(when));
}

Error Interruptions::saved(StopCause cause, std::string_view when) const {
  return stop_error(cause, as_saved(when));
}

std::string Interruptions::as_unsaved(std::string_view when) const {
  const std::string text = fmt::format("{}, and nothing was saved", when);
  if (!settings_.checkpoint) {
    return text + "\n  to keep the work next time, add `checkpoint` to the case";
  }
  if (checkpoint_.empty()) {
    return text + "\n  run the same command again, with time to reach the solve";
  }
  return fmt::format("{} since {}\n  {}", text, checkpoint_.string(), how_to_go_on(settings_));
}

std::string Interruptions::as_saved(std::string_view when) const {
  return fmt::format("{}, and saved {}\n  {}", when, checkpoint_.string(), how_to_go_on(settings_));
}

}  // namespace echelon
