#pragma once

#include <filesystem>
#include <string>

#include "app/run/output/output_claim.hpp"
#include "app/run/output/report.hpp"
#include "app/run/stopping/stop_requests.hpp"
#include "app/run/stopping/watchdog.hpp"

namespace echelon {

// How a run ends when it is asked to stop.
class Interruptions {
 public:
  // The case, the claim and the report must outlive this. Collective.
  Interruptions(const Communicator& comm, const Case& settings, const OutputClaim& claim,
                StopRequests::Clock::time_point launch, Report& report, Log& log);

  StopRequests& requests() { return requests_; }
  // Tells which checkpoint the next launch would go on from.
  void can_resume_from(const std::filesystem::path& file);

  // Throws on every rank if any has been asked to stop. Collective.
  void check(std::string_view when) const;
  // From here on a request ends the job after a second, even if no check comes. If that would lose
  // some seconds of work that the next check could save, it waits as long as they took.
  void allow_abrupt_end(std::string_view when, double seconds_at_stake = 0);
  // The same where the latest checkpoint has all that could be saved.
  void allow_abrupt_end_as_saved(std::string_view when);
  // Collective.
  void forbid_abrupt_end();

  // The error that ends such a run. `when` is such as "during set-up".
  Error unsaved(StopCause cause, std::string_view when) const;
  // The same for a run that has just saved.
  Error saved(StopCause cause, std::string_view when) const;

 private:
  // What the watchdog's thread may read.
  struct Snapshot {
    Report report;
    std::string circumstances;
  };

  std::string as_unsaved(std::string_view when) const;
  std::string as_saved(std::string_view when) const;
  void take_snapshot(std::string circumstances);
  void say_last_words(StopCause cause);

  const Communicator& comm_;
  const Case& settings_;
  const OutputClaim& claim_;
  Report& report_;
  std::filesystem::path checkpoint_;
  Stopwatch since_checkpoint_;
  Snapshot snapshot_;
  StopRequests requests_;
  Watchdog watchdog_;
};

}  // namespace echelon
