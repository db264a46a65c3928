#include "app/run/sequence.hpp"

#include "app/run/output/summary.hpp"

namespace echelon {
namespace {

AnyResult run_next(const RunContext& run, const FinishedSteps& finished, Store& store,
                   StepReport& report) {
  const std::size_t index = finished.size();
  if (run.settings.has_steps) print_step_label(run.log, step_label(run.settings, index));
  const AnyResult* previous = nullptr;
  if (index > 0) {
    if (const std::optional<AnyResult>& latest = finished.back()) previous = &*latest;
  }
  try {
    return run_step(run, {index, previous, store}, report);
  } catch (const Error& error) {
    throw in_step(error, run.settings, index);
  }
}

void skip_finished_steps(const RunContext& run, FinishedSteps& finished, Store& store,
                         std::vector<StepReport>& reports) {
  FinishedSteps skipped;
  std::vector<StepReport> skipped_reports(run.checkpoints->steps_to_skip());
  for (StepReport& report : skipped_reports) {
    const std::size_t index = skipped.size();
    try {
      skipped.push_back(skip_step(run, {index, nullptr, store}, report));
    } catch (const Error& error) {
      throw in_step(error, run.settings, index);
    }
    if (index > 0 && run.settings.steps[index - 1].name.empty()) skipped[index - 1].reset();
  }
  finished = std::move(skipped);
  reports = std::move(skipped_reports);
}

}  // namespace

void run_steps(const RunContext& run, Results& results, std::vector<StepReport>& reports) {
  const std::vector<Step>& steps = run.settings.steps;
  FinishedSteps& finished = results.finished;
  Store store(run.comm, steps);
  const auto forget_unnamed = [&](std::size_t index) {
    if (steps[index].name.empty()) finished[index].reset();
  };
  if (run.checkpoints != nullptr) skip_finished_steps(run, finished, store, reports);
  for (std::size_t index = finished.size(); index < steps.size(); ++index) {
    run.interruptions.allow_abrupt_end("during set-up");
    if (index > 0 && !steps[index].uses_previous()) forget_unnamed(index - 1);
    StepReport& report = reports.emplace_back();
    AnyResult result = run_next(run, finished, store, report);
    if (report.fell_short()) {
      results.unconverged = std::move(result);
      return;
    }
    if (index > 0) forget_unnamed(index - 1);
    finished.emplace_back(std::move(result));
    // The last step's summary waits for the time that writing takes.
    if (finished.size() == steps.size()) break;
    if (run.checkpoints != nullptr) run.checkpoints->finish_step(report);
    run.interruptions.check(fmt::format("after steps[{}]", index));
    print_step_summary(run.log, report);
  }
}

std::string step_label(const Case& settings, std::size_t index) {
  const std::string& name = settings.steps[index].name;
  return fmt::format("steps[{}]{}", index, name.empty() ? "" : " (" + name + ")");
}

Error in_step(const Error& error, const Case& settings, std::size_t index) {
  return settings.has_steps ? error.at(step_label(settings, index)) : error;
}

}  // namespace echelon
