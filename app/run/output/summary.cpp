#include "app/run/output/summary.hpp"

#include <algorithm>

#include "app/about/version.hpp"
#include "app/run/inputs/inputs.hpp"
#include "app/run/output/progress.hpp"
#include "base/phrases.hpp"
#include "options/settings/names.hpp"
#include "solvers/direct/facts.hpp"
#include "solvers/strategy/description.hpp"

namespace echelon {
namespace {

std::string operation_text(const Step& step, Precision precision, bool complex) {
  std::string text(name_in(operation_names, step.operation));
  if (step.triangle.side) text += fmt::format(", {}", name_in(triangle_names, step.triangle.side));
  if (step.triangle.unit_diagonal) text += ", unit diagonal";
  if (step.transpose == Transpose::yes) text += ", transposed";
  if (step.transpose == Transpose::conjugate) text += ", conjugate transposed";
  return fmt::format("{}, {}{} precision", text, complex ? "complex " : "",
                     name_in(precision_names, precision));
}

std::string solve_text(const SolveReport& solve) {
  std::string_view ending = "fell short after";
  if (solve.outcome.status == SolveStatus::converged) ending = "converged in";
  if (solve.outcome.status == SolveStatus::stopped) ending = "stopped after";
  return fmt::format("{}: {} {}, relative residual {:.2e}", describe(solve.options), ending,
                     counted(solve.iterations(), "iteration"), solve.relative_residual());
}

std::string accuracy_text(const SolveReport& solve) {
  const auto error = solve.estimated_error();
  std::string text = error ? fmt::format("estimated error {:.1e}", *error) : "no estimate";
  if (const auto part = solve.inconsistency()) {
    text +=
        fmt::format("; {:.1e} of the right-hand side is outside the range, and left out", *part);
  }
  return text;
}

std::string result_text(const ResultSummary& result) {
  const auto columns = std::ssize(result.column_norms);
  return fmt::format("{}norm {:.9g}, hash {:016x}",
                     columns > 1 ? counted(columns, "column") + ", " : "", result.norm(),
                     result.hash);
}

std::string validation_text(const Validation& validation) {
  std::string text =
      fmt::format("{}, backward error {:.1e}", validation.passed ? "passed" : "FAILED",
                  validation.backward_error);
  if (validation.direct && validation.direct->difference) {
    text += fmt::format(", {:.1e} from Eigen's answer", *validation.direct->difference);
  }
  return text;
}

std::string times_text(const Seconds& seconds) {
  const auto parts = std::to_array<Named<double>>({{"read", seconds.read},
                                                   {"setup", seconds.setup},
                                                   {"run", seconds.run},
                                                   {"checkpoint stall", seconds.checkpoint_stall},
                                                   {"validate", seconds.validate},
                                                   {"write", seconds.write}});
  std::string text;
  for (const auto& [name, time] : parts) {
    if (time > 0)
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, duration_text(time));
  }
  return text;
}

std::string speed_text(const StepReport& report) {
  std::string speed = fmt::format("{:.1f} GB/s", report.gigabytes_per_second());
  if (report.repeat == 1) return speed;
  return fmt::format("{} in the fastest of {}, which took {}", speed,
                     counted(report.repeat, "repeat"),
                     duration_text(report.seconds.fastest_repeat));
}

}  // namespace

std::string factor_text(const FactorFacts& factor) {
  std::string text =
      fmt::format("{}, {:.2g} flops, {} ordering{}", counted(factor.nonzeros, "nonzero"),
                  factor.flops, factor.ordering, factor.matched ? " after a matching" : "");
  if (const auto& signs = factor.inertia) {
    text += fmt::format(", inertia +{} -{}", grouped((*signs)[0]), grouped((*signs)[1]));
  }
  if (factor.delayed_pivots > 0) text += ", " + counted(factor.delayed_pivots, "delayed pivot");
  if (factor.null_pivots > 0) text += ", " + counted(factor.null_pivots, "null pivot");
  return text;
}

void print_run_header(Log& log, const DeviceInfo& device, int ranks, int threads_from,
                      int threads_to) {
  const std::string threads =
      (threads_from < threads_to ? fmt::format("{} to ", threads_from) : "") +
      counted(threads_to, "thread");
  print(log, "echelon",
        fmt::format("{} on {} of {}, {} back end{}, {} kernels", version(), counted(ranks, "rank"),
                    threads, device.backend,
                    device.device.empty() ? "" : " (" + device.device + ")", device.kernels));
}

void print_step_label(Log& log, std::string_view label) { log.line(fmt::format("\n{}", label)); }

void print_step_header(Log& log, const Step& step, Precision precision, const StepReport& report) {
  const MatrixShape shape = report.matrix.value_or(MatrixShape{});
  print(log, "matrix",
        fmt::format("{}: {} x {}, {}{}", name_of(step.matrix), grouped(shape.rows),
                    grouped(shape.columns), counted(shape.nonzeros, "nonzero"),
                    report.reused_matrix ? ", already read" : ""));
  print(log, "operation", operation_text(step, precision, report.complex));
}

void print_step_summary(Log& log, const StepReport& report) {
  if (report.seconds.run <= 0) return;
  if (report.solve) print(log, "solver", solve_text(*report.solve));
  if (report.solve && report.solve->outcome.factor) {
    print(log, "factor", factor_text(*report.solve->outcome.factor));
  }
  if (report.solve && (report.estimated_error || report.solve->inconsistency())) {
    print(log, "accuracy", accuracy_text(*report.solve));
  }
  if (report.result) print(log, "result", result_text(*report.result));
  if (report.validation) print(log, "validation", validation_text(*report.validation));
  print(log, "time", times_text(report.seconds));
  if (report.bytes_moved > 0) print(log, "speed", speed_text(report));
}

void print_verdict(Log& log, const Report& report, const std::filesystem::path& report_file) {
  if (!report.output.empty()) print(log, "output", report.output.string());
  if (!report_file.empty()) print(log, "report", report_file.string());
  if (report.failure) return;
  const bool validated = std::ranges::all_of(
      report.steps, [](const StepReport& step) { return step.validation.has_value(); });
  const auto lacks_estimate = [](const StepReport& step) {
    return step.operation == Operation::solve && !step.estimated_error;
  };
  print(log, "verdict", verdict_text(validated, std::ranges::any_of(report.steps, lacks_estimate)));
}

}  // namespace echelon
