#include "app/run_command.hpp"

#include <algorithm>

#include "app/about/launch.hpp"
#include "app/command_threads.hpp"
#include "app/run/forecast.hpp"
#include "app/run/later_files.hpp"
#include "app/run/output/summary.hpp"
#include "app/run/result_saving.hpp"
#include "base/terminal.hpp"
#include "io/case/case_file.hpp"
#include "io/files/whole_file.hpp"
#include "solvers/open_device.hpp"
#include "solvers/ordering/graph_partition.hpp"

namespace echelon {
namespace {

void save_results(const RunContext& run, const Results& results, OutputClaim& claim,
                  Report& report) {
  run.progress.phase("writing");
  Stopwatch watch;
  const std::optional<WrittenResults> written = write_results(run, results, claim);
  if (!written) return;
  report.output = written->file;
  StepReport& last = report.steps.back();
  last.seconds.write = watch.lap(run.comm, last.loads.write);
  last.loads.write.bytes = written->bytes;
}

// After a step has failed, whose error matters more than any here. Returns it, with where they are.
Error save_finished_steps(const RunContext& run, const Results& results, OutputClaim& claim,
                          const Error& failure, Report& report) {
  try {
    save_results(run, results, claim, report);
  } catch (...) {
    run.log.warn(fmt::format("the finished steps' results were not saved: {}",
                             run.comm.share(current_error()).what()));
  }
  if (report.output.empty()) return failure;
  return {failure.code(),
          fmt::format("{}\n  the results of the named steps before it are in {}", failure.what(),
                      report.output.string()),
          true};
}

// Of a run whose results have been written.
void throw_unless_succeeded(const Case& settings, const Results& results, const Report& report) {
  if (const std::optional<SolveReport>& solve = report.steps.back().solve;
      solve && results.unconverged) {
    throw in_step(numerical_error("{}\n  the best iterate is at /unconverged in {}",
                                  solve->outcome.message, report.output.string()),
                  settings, results.finished.size());
  }
  if (report.output == settings.outputs.result) return;
  throw bad_input(
      "{}: another job has written this file since this one began, so this result is in {}\n"
      "  give each job its own `output` or --output-dir",
      settings.outputs.result.string(), report.output.string());
}

void run_case(const Communicator& comm, const Case& settings, OutputClaim& claim,
              StopRequests::Clock::time_point launch, Log& log, Report& report) {
  report.precision = settings.precision;
  Interruptions interruptions(comm, settings, claim, launch, report, log);
  interruptions.allow_abrupt_end("during set-up");
  const CommandThreads threads(comm, settings.threads, log);
  report.threads = comm.min(threads.count());
  const std::unique_ptr<Device> device =
      open_device(comm, settings.backend, log, [&] { return forecast_steps(comm, settings); });
  report.device = device->info();
  print_run_header(log, device->info(), comm.size(), *report.threads, comm.max(threads.count()));
  log_launch(settings.ucx, comm.size(), log);
  check_later_files(comm, settings);
  ProgressDisplay progress(log, log.prints() && output_is_terminal());
  Results results;
  std::unique_ptr<Checkpoints> checkpoints;
  if (settings.checkpoint) {
    checkpoints = std::make_unique<Checkpoints>(*device, settings, *settings.checkpoint,
                                                results.finished, interruptions, report, log);
    interruptions.allow_abrupt_end("during set-up");
  }
  const RunContext run{comm, settings, *device, log, progress, interruptions, checkpoints.get()};

  try {
    run_steps(run, results, report.steps);
  } catch (...) {
    const Error error = comm.share(current_error());
    interruptions.forbid_abrupt_end();
    if (error.code() == ExitCode::stopped) throw checkpoints ? checkpoints->stop(error) : error;
    // After a fault of the machine, the device may be of no more use.
    if (checkpoints && error.code() != ExitCode::machine) checkpoints->save_finished_steps();
    throw save_finished_steps(run, results, claim, error, report);
  }
  if (checkpoints && results.unconverged) checkpoints->save_finished_steps();
  save_results(run, results, claim, report);
  throw_unless_succeeded(settings, results, report);
}

// Returns the file, or nothing if it could not be written. That fails a run that had succeeded.
std::filesystem::path save_report(OutputClaim& claim, const OutputFiles& outputs, Report& report,
                                  Log& log) {
  try {
    if (!claim.may_report(outputs)) return {};
    std::filesystem::path file = claim.report_file();
    if (file != outputs.report) {
      log.warn(fmt::format("another job has written {}, so this report is {}",
                           outputs.report.string(), file.string()));
    }
    report.notices = log.notices();
    write_whole_file(file, to_json(report));
    return file;
  } catch (const Error& error) {
    if (!report.failure) throw;
    log.warn(fmt::format("no report was written: {}", error.what()));
    warn_if_stale(log, outputs.report);
    return {};
  }
}

// On rank 0 only.
void conclude(const LoadedCase& loaded, OutputClaim& claim, Report& report, Log& log) {
  if (!report.steps.empty()) print_step_summary(log, report.steps.back());
  std::error_code unknown;
  const auto* settings = std::get_if<Case>(&loaded.content);
  if (settings == nullptr && !std::filesystem::is_regular_file(loaded.request.file, unknown))
    return;
  const OutputFiles outputs =
      settings != nullptr ? settings->outputs : intended_outputs(loaded.request);
  std::vector<std::filesystem::path> inputs{loaded.request.file};
  if (settings != nullptr) std::ranges::copy(input_files(*settings), std::back_inserter(inputs));
  const bool names_an_input = std::ranges::any_of(inputs, [&](const auto& input) {
    return std::filesystem::equivalent(input, outputs.result, unknown);
  });
  if (report.output != outputs.result && !names_an_input) warn_if_stale(log, outputs.result);
  print_verdict(log, report, save_report(claim, outputs, report, log));
}

}  // namespace

LoadedCase load_case(const CaseRequest& request) {
  try {
    Case settings = read_case(request);
    apply_ucx_options(settings.ucx);
    return {request, std::move(settings)};
  } catch (...) {
    return {request, current_error()};
  }
}

const Case& agreed_case(const Communicator& comm, const LoadedCase& loaded) {
  comm.agree([&] {
    if (const auto* error = std::get_if<Error>(&loaded.content)) throw Error(*error);
  });
  // Each rank read the file for itself, perhaps from its own disk or while it was being edited.
  const Case& settings = std::get<Case>(loaded.content);
  const std::string mine = resolved_case(settings);
  std::string roots = mine;
  comm.broadcast(roots);
  comm.agree([&] {
    if (settings.partition == Partition::graph) require_graph_partitioner();
    if (mine == roots) return;
    throw bad_input(
        "{}: rank {} has another case than rank 0\n"
        "  give all ranks the same file, arguments and working folder",
        loaded.request.file.string(), comm.rank());
  });
  return settings;
}

void run_command(const Communicator& comm, const LoadedCase& loaded, Log& log) {
  Report report{.ranks = comm.size()};
  OutputClaim claim;
  try {
    const Case& settings = agreed_case(comm, loaded);
    claim.take(comm, loaded.request.file, settings);
    run_case(comm, settings, claim, loaded.launch, log, report);
  } catch (...) {
    log.status({});
    report.failure = comm.share(current_error());
  }
  report.peak_memory_bytes = peak_memory_bytes(comm);
  comm.agree([&] {
    if (comm.is_root()) conclude(loaded, claim, report, log);
  });
  if (report.failure) throw Error(*report.failure);
}

}  // namespace echelon
