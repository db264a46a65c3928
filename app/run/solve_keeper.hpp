#pragma once

#include <optional>

#include "app/run/context.hpp"

namespace echelon {

// Watches the repeats of one solve: shows their progress, saves them when a checkpoint is due, and
// stops them on request. Every decision rests on iteration counts or on values that the ranks have
// agreed on. All but the accessors are collective.
class SolveKeeper final : public SolveObserver {
 public:
  // `start` is where this launch takes the solve up.
  SolveKeeper(const RunContext& run, const Step& step, SolveMark start, bool complex);

  void start_repeat(std::int64_t repeat);
  Wish look(const SolvePosition& position, const std::function<SolveState()>& state) override;
  // A set-up has no looks, so the solve is saved first, and a request then ends the job abruptly.
  Wish before_setup(const SolvePosition& position,
                    const std::function<SolveState()>& state) override;
  void after_setup() override;
  std::int64_t next_look(std::int64_t iteration) const override;
  // Waits for a checkpoint under way.
  void end_repeat(const SolveOutcome& outcome);

  // What ends the run, if the solve was stopped.
  const std::optional<Error>& ending() const { return ending_; }
  // This rank's seconds in checkpoints.
  double stall() const { return stall_; }

 private:
  void reach(std::int64_t iteration);
  StopCause with_iteration_limit(StopCause cause) const;
  void note_saved();
  std::optional<std::int64_t> next_periodic(std::int64_t after) const;
  bool checkpoint_is_due() const;
  void stop(StopCause cause, const std::function<SolveState()>& state);
  void timed(const std::function<void()>& work);

  const RunContext& run_;
  Checkpoints* checkpoints_;  // null if they are off
  SolveProgress progress_;
  bool complex_;
  SolveMark start_;
  SolveMark mark_;
  Pacer pacer_;
  bool guarded_ = false;     // against an abrupt end, until the next set-up
  bool has_set_up_ = false;  // in mid-solve
  std::int64_t saved_iteration_;
  double saved_seconds_ = 0;  // on the pacer's clock
  double stall_ = 0;
  std::optional<Error> ending_;
};

}  // namespace echelon
