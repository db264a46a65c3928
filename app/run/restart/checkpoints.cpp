#include "app/run/restart/checkpoints.hpp"

#include <algorithm>

#include "app/about/version.hpp"
#include "app/run/inputs/problem.hpp"
#include "app/run/restart/step_fingerprint.hpp"
#include "io/case/case_file.hpp"

namespace echelon {
namespace {

template <class T>
StateVectors stored_result(std::size_t step, const HostVectors<T>& vectors) {
  // The writer only reads through this, and the reader is given vectors that may be written.
  auto* data = reinterpret_cast<std::byte*>(const_cast<T*>(vectors.values.data()));
  return {result_path(step),         &vectors.layout, vectors.columns, sizeof(T), data,
          vectors.rows() * sizeof(T)};
}

template <class T>
AnyResult load_result(const Communicator& comm, const CheckpointReader& saved, std::size_t step) {
  const ResultShape& shape = saved.header().steps[step].result;
  HostVectors<T> vectors(Layout::even(comm, shape.rows), static_cast<int>(shape.columns));
  about(saved.file().string(), [&] { saved.load_result(stored_result(step, vectors)); });
  return vectors;
}

Error another_problem(const CheckpointReader& saved, const std::vector<std::string>& differences) {
  std::string lines;
  for (const std::string& line : differences) lines += fmt::format("  {}\n", line);
  return {
      ExitCode::bad_input,
      fmt::format("{}: this checkpoint belongs to another problem\n{}"
                  "  choose another `checkpoint.directory`, or start afresh with `restart: never`",
                  saved.file().string(), lines),
      true};
}

std::size_t finished_steps_in(const CheckpointHeader& header) {
  return std::ranges::count_if(header.steps, [](const auto& step) { return !step.report.empty(); });
}

// A step is done again if more is now asked of it, or if a result that is wanted was not kept.
std::size_t reusable_steps(const CheckpointReader& saved, const Case& settings) {
  const std::vector<Step>& steps = settings.steps;
  const std::size_t most = std::min(finished_steps_in(saved.header()), steps.size() - 1);
  const auto kept = [&](std::size_t step) { return saved.holds(result_path(step)); };
  std::size_t count = 0;
  while (count < most && (steps[count].name.empty() || kept(count)) &&
         meets_demands(saved.header().steps[count].fingerprint, settings, steps[count])) {
    ++count;
  }
  while (count > 0 && steps[count].uses_previous() && !kept(count - 1)) --count;
  return count;
}

}  // namespace

Checkpoints::Checkpoints(Device& device, const Case& settings, const CheckpointOptions& options,
                         const std::vector<std::optional<AnyResult>>& finished,
                         Interruptions& interruptions, Report& report, Log& log)
    : comm_(device.comm()),
      settings_(settings),
      options_(options),
      finished_(finished),
      interruptions_(interruptions),
      report_(report.checkpoint.emplace()),
      log_(log),
      directory_(comm_, options.directory, log),
      header_{.resolved_case = resolved_case(settings), .echelon_version = version()},
      iterations_left_(options.stop_after.iterations) {
  comm_.agree([&] { engine_ = std::make_unique<EngineChain>(options.engine); });
  const ChosenEngine& chosen = engine_->current();
  noted_engine_ = chosen.kind;
  writer_ = std::make_unique<CheckpointWriter>(device, *engine_);
  report_.engine = name_in(engine_names, chosen.kind);
  log.note(fmt::format("checkpoints go to {} through {}{}{}", options.directory.string(),
                       report_.engine, chosen.passed_over.empty() ? "" : ", since ",
                       chosen.passed_over));
  if (options.restart != Restart::never) open_saved();
  header_.reproducible = device.info().reproducible && (!saved_ || saved_->header().reproducible);
  if (report.device) report.device->reproducible = header_.reproducible;
}

void Checkpoints::open_saved() {
  saved_ = directory_.open_newest();
  if (!saved_ && options_.restart == Restart::required) {
    throw bad_input(
        "{}: `restart` is `required`, but this folder holds no whole checkpoint\n"
        "  check `checkpoint.directory`, or use `restart: auto`",
        options_.directory.string());
  }
  if (!saved_) return;
  const std::size_t saved_steps = saved_->header().steps.size();
  if (saved_steps > settings_.steps.size()) {
    throw another_problem(*saved_, {fmt::format("it has reached {} steps, and the case has {}",
                                                saved_steps, settings_.steps.size())});
  }
  steps_to_skip_ = reusable_steps(*saved_, settings_);
  steps_written_ = steps_to_skip_;
  lineage_ = saved_->header();
  interruptions_.can_resume_from(saved_->file());
}

void Checkpoints::begin_step(const Inputs& inputs) {
  const std::size_t index = header_.steps.size();
  const Step& step = settings_.steps[index];
  const Fingerprint& now =
      header_.steps.emplace_back(StepRecord{fingerprint_of(comm_, settings_, step, inputs)})
          .fingerprint;
  if (step.solver.preconditioner.scope == Scope::rank) header_.reproducible = false;
  if (settings_.partition == Partition::graph) header_.reproducible = false;
  if (index == 0) header_.series = series_for(comm_, settings_, now);
  follow_lineage(index);
  if (index > steps_to_skip_) saved_.reset();
  if (!saved_) return;

  const CheckpointHeader& saved = saved_->header();
  if (index < saved.steps.size()) {
    const auto differences = problem_differences(saved.steps[index].fingerprint, now, step);
    if (!differences.empty()) throw another_problem(*saved_, differences);
  }
  if (index < steps_to_skip_) return;
  const std::string file = saved_->file().string();
  if (index < finished_steps_in(saved)) {
    log_.note(
        fmt::format("{} has steps[{}] as finished, but not as the case now needs it, so the "
                    "run goes on from the start of that step",
                    file, index));
  } else if (saved_solve() != nullptr) {
    resumed_from_ = saved.iteration;
    log_.note(fmt::format("resuming at iteration {} from {}", saved.iteration, file));
  }
  if (index > 0 || saved_solve() != nullptr) report_.resumed = saved_->file();
}

// The checkpoints that this run found may have another series only because files have been moved or
// copied. They become its own once their steps have proved the same, unless the case differs in a
// step that they had not reached.
void Checkpoints::follow_lineage(std::size_t index) {
  if (!lineage_ || index >= lineage_->steps.size()) return;
  const bool same = problem_differences(lineage_->steps[index].fingerprint,
                                        header_.steps[index].fingerprint, settings_.steps[index])
                        .empty();
  if (same && index + 1 < lineage_->steps.size()) return;
  if (same &&
      (index + 1 == settings_.steps.size() || lineage_->series.problem == header_.series.problem)) {
    directory_.adopt(lineage_->series, header_.series);
  }
  lineage_.reset();
}

std::optional<AnyResult> Checkpoints::skip_step(StepReport& report) {
  const std::size_t index = header_.steps.size() - 1;
  const StepRecord& record = header_.steps.back() = saved_->header().steps[index];
  report = earlier_step(record.report);
  report.name = settings_.steps[index].name;
  log_.note(fmt::format("steps[{}] is skipped, since {} has it as finished", index,
                        saved_->file().string()));
  if (!saved_->holds(result_path(index))) return std::nullopt;
  const bool single = settings_.precision == Precision::binary32;
  const auto load_real = single ? load_result<float> : load_result<double>;
  const auto load_complex = single ? load_result<Complex32> : load_result<Complex64>;
  return (record.result.complex ? load_complex : load_real)(comm_, *saved_, index);
}

// The write is waited for, since the next set-up may give no chance to complete it.
void Checkpoints::finish_step(StepReport& report) {
  header_.steps.back().report = to_json(report);
  Stopwatch watch;
  std::optional<Error> ending;
  if (const StopCause cause = interruptions_.requests().agree(); cause != StopCause::none) {
    ending =
        save_and_stop(cause, fmt::format("after steps[{}]", finished_.size() - 1), {}, {}, false);
  } else if (steps_are_worth_saving()) {
    save_finished_steps();
  }
  report.seconds.checkpoint_stall += watch.lap(comm_);
  if (ending) throw Error(*ending);
}

// A checkpoint holds all steps so far, so one after each would cost the square of their number.
// Either of these bounds keeps the cost in proportion to the work.
bool Checkpoints::steps_are_worth_saving() const {
  constexpr int ratio = 4;
  const std::size_t finished = finished_.size();
  if (ratio * (finished - steps_written_) > steps_written_) return true;
  if (finished + 1 == settings_.steps.size()) return true;
  const double work = writing_.elapsed() - write_seconds_;
  return comm_.any(work >= ratio * write_seconds_ ||
                   (options_.every.seconds && work >= *options_.every.seconds));
}

void Checkpoints::save_finished_steps() {
  if (finished_.size() <= steps_written_) return;
  header_.steps.resize(finished_.size());
  save({}, {}, false);
}

Error Checkpoints::stop(const Error& unsaved) {
  if (finished_.size() <= steps_written_) return unsaved;
  header_.steps.resize(finished_.size());
  return save_and_stop(interruptions_.requests().agree(),
                       fmt::format("after steps[{}]", finished_.size() - 1), {}, {}, false);
}

const CheckpointReader* Checkpoints::saved_solve() const {
  const bool fits = saved_ && saved_->header().steps.size() == header_.steps.size() &&
                    saved_->header().steps.back().report.empty();
  return fits ? saved_.get() : nullptr;
}

void Checkpoints::start_saving(SolveMark mark, SolveState state, bool complex) {
  finish_saving();
  attempt([&] { begin_write(mark, std::move(state), complex); });
  if (options_.wait) finish_saving();
}

bool Checkpoints::save(SolveMark mark, SolveState state, bool complex) {
  finish_saving();
  const std::int64_t written = report_.written;
  start_saving(mark, std::move(state), complex);
  finish_saving();
  return report_.written > written;
}

void Checkpoints::advance() {
  if (saving()) attempt([this] { writer_->advance(); });
}

void Checkpoints::finish_saving() {
  if (saving()) attempt([this] { writer_->finish(); });
}

Error Checkpoints::save_and_stop(StopCause cause, std::string_view when, SolveMark mark,
                                 SolveState state, bool complex) {
  finish_saving();
  try {
    begin_write(mark, std::move(state), complex);
    writer_->finish();
  } catch (const Error& error) {
    if (!error.shared()) throw;
    return {ExitCode::machine,
            fmt::format(
                "stopped {} {}, but the checkpoint failed: {}\n  earlier checkpoints are unchanged",
                reason_for(cause), when, error.what()),
            true};
  }
  note_written();
  return interruptions_.saved(cause, when);
}

void Checkpoints::begin_write(SolveMark mark, SolveState state, bool complex) {
  writing_ = {};
  steps_written_ = finished_.size();
  CheckpointContent content{header_, std::move(state), complex};
  content.header.repeat = mark.repeat;
  content.header.iteration = mark.iteration;
  for (std::size_t step = 0; step < finished_.size(); ++step) {
    const auto add = [&]<class T>(const HostVectors<T>& vectors) {
      content.results.push_back({stored_result(step, vectors), is_complex<T>});
      content.header.steps[step].result = {vectors.layout.global_size(), vectors.columns,
                                           is_complex<T>};
    };
    content.header.steps[step].result = {};
    if (const std::optional<AnyResult>& result = finished_[step]) std::visit(add, *result);
  }
  CheckpointDirectory::Slot slot = directory_.next(header_.series, mark.iteration, options_.keep);
  being_written_ = slot.file;
  writer_->begin(slot.file, content, std::move(slot.outdated));
}

void Checkpoints::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (!error.shared()) throw;
    ++report_.failed;
    write_seconds_ = writing_.elapsed();
    log_.warn(fmt::format("a checkpoint failed, and the run goes on with the earlier ones: {}",
                          error.what()));
    return;
  }
  if (!saving()) note_written();
}

void Checkpoints::note_written() {
  directory_.filled();
  ++report_.written;
  report_.latest = being_written_;
  interruptions_.can_resume_from(being_written_);
  write_seconds_ = writing_.elapsed();
  interruptions_.requests().leave_time_for_write(write_seconds_);
  note_engine();
}

// Each rank's engine gives way by itself. The report names the one furthest down the list.
void Checkpoints::note_engine() {
  const ChosenEngine& own = engine_->current();
  const bool changed = own.kind != std::exchange(noted_engine_, own.kind);
  const int teller = comm_.min(changed ? comm_.rank() : comm_.size());
  if (teller == comm_.size()) return;
  std::string reason = own.passed_over;
  comm_.broadcast(reason, teller);
  report_.engine =
      name_in(engine_names, static_cast<EngineKind>(comm_.max(static_cast<int>(own.kind))));
  log_.note(fmt::format("checkpoints now go through {}, since {}", report_.engine, reason));
}

}  // namespace echelon
