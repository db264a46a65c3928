#include "app/run/solve_keeper.hpp"

#include <algorithm>
#include <limits>

namespace echelon {
namespace {

constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

std::int64_t sum_or_never(std::int64_t a, std::int64_t b) { return b > never - a ? never : a + b; }

}  // namespace

SolveKeeper::SolveKeeper(const RunContext& run, const Step& step, SolveMark start, bool complex)
    : run_(run),
      checkpoints_(run.checkpoints),
      progress_(run.progress, step.solver.max_iterations, step.repeat),
      complex_(complex),
      start_(start),
      mark_(start),
      saved_iteration_(start.iteration) {}

void SolveKeeper::start_repeat(std::int64_t repeat) {
  progress_.start_repeat(repeat);
  if (repeat == start_.repeat) return;
  mark_ = {repeat, 0};
  saved_iteration_ = 0;
  if (!has_set_up_) return;
  // The first rung is set up again, before any work of this repeat.
  run_.interruptions.allow_abrupt_end("during set-up");
  guarded_ = false;
  pacer_.start_over();
}

SolveObserver::Wish SolveKeeper::look(const SolvePosition& position,
                                      const std::function<SolveState()>& state) {
  progress_.look(position, state);
  reach(position.iteration);
  if (checkpoints_ != nullptr && !std::exchange(guarded_, true)) {
    run_.interruptions.forbid_abrupt_end();
  }

  StopCause cause = StopCause::none;
  if (pacer_.due(run_.comm)) {
    cause = run_.interruptions.requests().agree();
    if (checkpoints_ != nullptr) timed([this] { checkpoints_->advance(); });
  }
  cause = with_iteration_limit(cause);
  if (cause != StopCause::none) {
    stop(cause, state);
    return Wish::stop;
  }
  if (checkpoint_is_due()) {
    timed([&] { checkpoints_->start_saving(mark_, state(), complex_); });
    note_saved();
  }
  return Wish::go_on;
}

SolveObserver::Wish SolveKeeper::before_setup(const SolvePosition& position,
                                              const std::function<SolveState()>& state) {
  reach(position.iteration);
  const bool has_news = checkpoints_ != nullptr && (mark_ != start_ || has_set_up_);
  has_set_up_ = true;
  if (has_news) run_.interruptions.forbid_abrupt_end();
  if (const StopCause cause = with_iteration_limit(run_.interruptions.requests().agree());
      cause != StopCause::none) {
    stop(cause, state);
    return Wish::stop;
  }
  bool saved = false;
  if (has_news) {
    timed([&] { saved = checkpoints_->save(mark_, state(), complex_); });
    note_saved();
  }
  const std::string when = fmt::format("during a set-up at iteration {}", mark_.iteration);
  if (saved) {
    run_.interruptions.allow_abrupt_end_as_saved(when);
  } else {
    run_.interruptions.allow_abrupt_end(when);
  }
  guarded_ = false;
  return Wish::go_on;
}

// The new rung's iterations may take far longer than those that set the pace.
void SolveKeeper::after_setup() {
  pacer_.start_over();
  if (checkpoints_ == nullptr) run_.interruptions.allow_abrupt_end("during the operation");
}

std::int64_t SolveKeeper::next_look(std::int64_t iteration) const {
  if (checkpoints_ == nullptr) return never;
  return std::min(next_periodic(iteration).value_or(never),
                  sum_or_never(iteration, checkpoints_->iterations_left().value_or(never)));
}

void SolveKeeper::end_repeat(const SolveOutcome& outcome) {
  for (const ColumnOutcome& column : outcome.columns) reach(column.iterations);
  if (checkpoints_ != nullptr) timed([this] { checkpoints_->finish_saving(); });
}

void SolveKeeper::reach(std::int64_t iteration) {
  if (iteration <= mark_.iteration) return;
  if (checkpoints_ != nullptr) {
    if (auto& left = checkpoints_->iterations_left()) *left -= iteration - mark_.iteration;
  }
  mark_.iteration = iteration;
}

StopCause SolveKeeper::with_iteration_limit(StopCause cause) const {
  const bool reached = checkpoints_ != nullptr && checkpoints_->iterations_left().value_or(1) <= 0;
  return reached ? std::max(cause, StopCause::iterations) : cause;
}

void SolveKeeper::note_saved() {
  saved_iteration_ = mark_.iteration;
  saved_seconds_ = pacer_.seconds();
}

std::optional<std::int64_t> SolveKeeper::next_periodic(std::int64_t after) const {
  const std::optional<std::int64_t> every = checkpoints_->options().every.iterations;
  if (!every) return std::nullopt;
  return sum_or_never(after - after % *every, *every);
}

// One that is due by the clock lets the one before finish first, and so never waits for the disk.
bool SolveKeeper::checkpoint_is_due() const {
  if (checkpoints_ == nullptr) return false;
  const std::optional<double> every = checkpoints_->options().every.seconds;
  if (!every) return mark_.iteration >= next_periodic(saved_iteration_).value_or(never);
  return pacer_.seconds() - saved_seconds_ >= *every && mark_.iteration > saved_iteration_ &&
         !checkpoints_->saving();
}

void SolveKeeper::stop(StopCause cause, const std::function<SolveState()>& state) {
  const std::string when = fmt::format("at iteration {}", mark_.iteration);
  if (checkpoints_ == nullptr || mark_ == start_) {
    ending_ = run_.interruptions.unsaved(cause, when);
    return;
  }
  timed([&] { ending_ = checkpoints_->save_and_stop(cause, when, mark_, state(), complex_); });
}

void SolveKeeper::timed(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  stall_ += watch.elapsed();
}

}  // namespace echelon
