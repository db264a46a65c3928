#include "app/run/operations.hpp"

#include <algorithm>

#include "app/run/solve_keeper.hpp"
#include "engine/job.hpp"
#include "engine/settings/names.hpp"

namespace echelon {
namespace {

// Each repeat is timed from a barrier until the last rank and its device have finished. `work`
// returns whether to go on. A resumed repeat is the fastest only if it is the only one.
void time_repeats(const RunContext& run, SolveMark start, StepReport& report,
                  const std::function<bool(std::int64_t)>& work) {
  run.progress.phase("running");
  const std::int64_t first_whole = start.repeat + (start.iteration > 0 ? 1 : 0);
  Pacer pacer;
  bool going_on = true;
  for (std::int64_t repeat = start.repeat; going_on && repeat < report.repeat; ++repeat) {
    run.comm.barrier();
    const GpuMeter meter(run.device);
    Stopwatch watch;
    going_on = work(repeat);
    run.device.synchronize();
    const double seconds = watch.lap(run.comm, report.loads.run);
    report.seconds.run += seconds;
    report.gpu = meter.busiest();
    if (repeat <= first_whole || seconds < report.seconds.fastest_repeat) {
      report.seconds.fastest_repeat = seconds;
    }
    const double done = static_cast<double>(repeat + 1) / static_cast<double>(report.repeat);
    if (report.repeat > 1 && run.progress.advance(done)) {
      run.progress.show(fmt::format("repeat {} of {}", repeat + 1, report.repeat));
    }
    if (report.operation != Operation::solve && repeat + 1 < report.repeat && pacer.due(run.comm)) {
      run.interruptions.check(fmt::format("after repeat {} of {}", repeat + 1, report.repeat));
    }
  }
  run.interruptions.forbid_abrupt_end();
}

void end_setup(const RunContext& run, Stopwatch& watch, StepReport& report) {
  run.device.synchronize();
  report.seconds.setup = watch.lap(run.comm, report.loads.setup);
  run.interruptions.check("during set-up");
  run.interruptions.allow_abrupt_end("during the operation");
}

template <class T>
void repeat_operator(const RunContext& run, Job<T>& job, StepReport& report) {
  std::int64_t own_bytes = 0;
  time_repeats(run, {}, report, [&](std::int64_t /*repeat*/) {
    own_bytes = job.apply();
    return true;
  });
  report.bytes_moved = run.comm.sum(own_bytes);
  report.loads.run.bytes = report.bytes_moved * report.repeat;
}

template <class T>
void repeat_solve(const RunContext& run, const Step& step, Engine<T>& engine, Job<T>& job,
                  StepReport& report) {
  const CheckpointReader* saved =
      run.checkpoints != nullptr ? run.checkpoints->saved_solve() : nullptr;
  SolveMark start;
  if (saved != nullptr) {
    start = {std::min(saved->header().repeat, step.repeat - 1), saved->header().iteration};
  }
  SolveKeeper keeper(run, step, start, is_complex<T>);
  SolveOutcome outcome;
  std::int64_t own_bytes = 0;
  time_repeats(run, start, report, [&](std::int64_t repeat) {
    keeper.start_repeat(repeat);
    if (saved != nullptr && repeat == start.repeat) {
      outcome = about(saved->file().string(),
                      [&] { return job.resume(saved->state(run.device), keeper); });
    } else {
      outcome = job.solve(keeper);
    }
    keeper.end_repeat(outcome);
    own_bytes += outcome.bytes_moved;
    return !keeper.ending();
  });
  report.seconds.checkpoint_stall = run.comm.max(keeper.stall());
  report.bytes_moved = run.comm.sum(outcome.bytes_moved);
  report.loads.run.bytes = run.comm.sum(own_bytes);
  report.solve = SolveReport{engine.solver().chosen(), std::move(outcome), start.iteration};
  if (const std::optional<Error>& ending = keeper.ending()) throw Error(*ending);
  report.estimated_error = report.solve->estimated_error();
}

}  // namespace

template <class T>
Answer<T> run_operation(const RunContext& run, const Step& step, Problem<Wide<T>>& problem,
                        Engine<T>& engine, Stopwatch& watch, StepReport& report) {
  const bool validates = run.settings.validation.enabled;
  report.distribution = engine.placement().distribution;
  Job<T> job(engine, {problem.input, name_of(step.input, input_key(step.operation)),
                      std::exchange(problem.guess, std::nullopt),
                      name_of(step.initial_guess.value_or(NamedVector::zeros), "initial_guess")});
  if (!validates && job.has_copied_input()) problem.input = {};
  end_setup(run, watch, report);
  if (step.operation == Operation::solve) {
    repeat_solve(run, step, engine, job, report);
  } else {
    repeat_operator(run, job, report);
  }
  return {job.result(), validates ? job.left_out() : std::nullopt};
}

#define INSTANTIATE(T)                                                                   \
  template Answer<T> run_operation<T>(const RunContext&, const Step&, Problem<Wide<T>>&, \
                                      Engine<T>&, Stopwatch&, StepReport&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
