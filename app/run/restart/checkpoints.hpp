#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "app/run/inputs/inputs.hpp"
#include "app/run/stopping/interruptions.hpp"
#include "engine/report/measure.hpp"
#include "io/checkpoint/directory.hpp"
#include "io/checkpoint/writer.hpp"

namespace echelon {

// Where a solve stands among a step's repeats.
struct SolveMark {
  std::int64_t repeat = 0;
  std::int64_t iteration = 0;
  bool operator==(const SolveMark&) const = default;
};

// The checkpoints of one run: the one that it resumes from, and those that it writes. It follows
// the steps as they begin and finish. All but the accessors are collective.
class Checkpoints {
 public:
  // `finished` holds the results of the steps so far. The arguments must outlive this.
  Checkpoints(Device& device, const Case& settings, const CheckpointOptions& options,
              const std::vector<std::optional<AnyResult>>& finished, Interruptions& interruptions,
              Report& report, Log& log);

  const CheckpointOptions& options() const { return options_; }

  // How many of the first steps an earlier launch has done well enough.
  std::size_t steps_to_skip() const { return steps_to_skip_; }
  // Refuses a checkpoint of another problem. `inputs` are as they were loaded.
  void begin_step(const Inputs& inputs);
  // Ends such a step, with its report and, if that was kept, its result.
  std::optional<AnyResult> skip_step(StepReport& report);
  // Ends any other but the last, once its result is in `finished`, and saves if that is worth its
  // cost. Throws if the run has been asked to stop.
  void finish_step(StepReport& report);
  // For a run that ends early: these save the finished steps that no checkpoint has yet. The second
  // returns the error that then ends the run.
  void save_finished_steps();
  Error stop(const Error& unsaved);

  // Where the step's solve can go on from, or null.
  const CheckpointReader* saved_solve() const;
  std::int64_t resumed_from() const { return resumed_from_; }
  // Of `stop_after`, for this launch.
  std::optional<std::int64_t>& iterations_left() { return iterations_left_; }

  // These four turn a failed write into a warning. The first waits, and tells whether it succeeded.
  bool save(SolveMark mark, SolveState state, bool complex);
  void start_saving(SolveMark mark, SolveState state, bool complex);
  void advance();
  void finish_saving();
  bool saving() const { return writer_->busy(); }

  // Saves and waits. Returns the error that ends the run: a stop, or a machine error.
  Error save_and_stop(StopCause cause, std::string_view when, SolveMark mark, SolveState state,
                      bool complex);

 private:
  void open_saved();
  void follow_lineage(std::size_t index);
  bool steps_are_worth_saving() const;
  void begin_write(SolveMark mark, SolveState state, bool complex);
  void attempt(const std::function<void()>& work);
  void note_written();
  void note_engine();

  const Communicator& comm_;
  const Case& settings_;
  const CheckpointOptions& options_;
  const std::vector<std::optional<AnyResult>>& finished_;
  Interruptions& interruptions_;
  CheckpointReport& report_;
  Log& log_;
  CheckpointDirectory directory_;  // before the writer, so that the lock outlasts its thread
  std::unique_ptr<EngineChain> engine_;
  EngineKind noted_engine_ = EngineKind::automatic;
  std::unique_ptr<CheckpointWriter> writer_;
  std::unique_ptr<CheckpointReader> saved_;
  std::optional<CheckpointHeader> lineage_;  // saved_'s, until it is known whether it is this job's
  std::size_t steps_to_skip_ = 0;
  CheckpointHeader header_;  // its steps are those that have begun
  std::int64_t resumed_from_ = 0;
  std::optional<std::int64_t> iterations_left_;
  std::filesystem::path being_written_;
  std::size_t steps_written_ = 0;  // that had finished when the last write began
  Stopwatch writing_;              // since then
  double write_seconds_ = 0;
};

}  // namespace echelon
