#include "app/run/output/report.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "app/about/version.hpp"
#include "comm/mpi_facts.hpp"
#include "options/settings/names.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/strategy.hpp"

namespace echelon {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

std::string_view status_of(const Report& report) {
  if (!report.failure) return "ok";
  switch (report.failure->code()) {
    case ExitCode::numerical: {
      const bool fell_short =
          !report.steps.empty() && report.steps.back().solve &&
          report.steps.back().solve->outcome.status == SolveStatus::not_converged;
      return fell_short ? "not_converged" : "breakdown";
    }
    case ExitCode::mismatch:
      return "validation_failed";
    case ExitCode::stopped:
      return "stopped";
    default:
      return "error";
  }
}

void add_device(Json& json, const DeviceInfo& device, std::span<const StepReport> steps) {
  const auto depends_on_ranks = [](const StepReport& step) {
    return (step.solve && step.solve->options.preconditioner.scope == Scope::rank) ||
           (step.distribution && step.distribution->partition == Partition::graph);
  };
  json["backend"] = device.backend;
  json["kernels"] = device.kernels;
  if (!device.device.empty()) json["device"] = device.device;
  if (!device.collectives.empty()) json["collectives"] = device.collectives;
  json["reproducible"] = device.reproducible && std::ranges::none_of(steps, depends_on_ranks);
}

void add_solve(Json& json, const SolveReport& solve) {
  json["method"] = name_in(method_names, solve.options.method);
  json["preconditioner"] = name_in(preconditioner_names, solve.options.preconditioner.kind);
  json["settings"] = describe(solve.options);
  for (const LevelSize& level : solve.outcome.levels) {
    json["multigrid"]["levels"].push_back(
        {{"rows", level.rows}, {"nonzeros", level.nonzeros}, {"ranks", level.ranks}});
  }
  if (!solve.outcome.levels.empty()) {
    json["multigrid"]["operator_complexity"] = operator_complexity(solve.outcome.levels);
  }
  json["reason"] = solve.leading_column().reason;
  json["iterations"] = solve.iterations();
  json["resumed_from"] = solve.resumed_from;
  json["relative_residual"] = solve.relative_residual();
  if (const auto error = solve.estimated_error()) json["estimated_error"] = *error;
  json["singular"] = solve.outcome.singular;
  if (const auto part = solve.inconsistency()) json["inconsistency"] = *part;
  json["residual_history"] = solve.leading_column().history;
}

Json column_json(const StepReport& step, std::size_t column) {
  Json json;
  if (step.solve) {
    const ColumnOutcome& outcome = step.solve->outcome.columns[column];
    json["reason"] = outcome.reason;
    json["iterations"] = outcome.iterations;
    json["relative_residual"] = outcome.relative_residual;
    if (outcome.estimated_error) json["estimated_error"] = *outcome.estimated_error;
    if (outcome.inconsistency) json["inconsistency"] = *outcome.inconsistency;
    json["residual_history"] = outcome.history;
  }
  if (step.result) json["result_norm"] = step.result->column_norms[column];
  return json;
}

void add_result(Json& json, const StepReport& step, const ResultSummary& result) {
  json["result_norm"] = result.norm();
  json["result_hash"] = fmt::format("{:016x}", result.hash);
  const std::size_t columns = result.column_norms.size();
  json["result_columns"] = columns;
  for (std::size_t column = 0; columns > 1 && column < columns; ++column) {
    json["per_column"].push_back(column_json(step, column));
  }
}

Json validation_json(const Validation& validation) {
  Json json;
  json["passed"] = validation.passed;
  json["backward_error"] = validation.backward_error;
  if (validation.tolerance) json["tolerance"] = *validation.tolerance;
  if (validation.worst_row_ratio) json["worst_row_ratio"] = *validation.worst_row_ratio;
  if (validation.relative_residual) json["relative_residual"] = *validation.relative_residual;
  if (validation.weighted_residual) json["weighted_residual"] = *validation.weighted_residual;
  if (const auto& direct = validation.direct) {
    json["direct"]["method"] = direct->method;
    json["direct"]["difference"] = direct->difference ? Json(*direct->difference) : Json();
  }
  return json;
}

Json seconds_json(const Seconds& seconds) {
  Json json;
  json["read"] = seconds.read;
  json["setup"] = seconds.setup;
  json["run"] = seconds.run;
  json["fastest_repeat"] = seconds.fastest_repeat;
  json["checkpoint_stall"] = seconds.checkpoint_stall;
  json["validate"] = seconds.validate;
  json["write"] = seconds.write;
  return json;
}

Json phases_json(const Seconds& seconds, const Loads& loads) {
  Json phases = Json::object();
  const auto add = [&phases](const char* name, double time, const PhaseLoad& load) {
    if (time <= 0) return;
    Json& json = phases[name];
    json["seconds"] = time;
    json["busy_seconds"] = load.mean_busy;
    json["imbalance"] = load.imbalance();
    json["bytes"] = load.bytes;
    json["gigabytes_per_second"] = static_cast<double>(load.bytes) / time / 1e9;
  };
  add("read", seconds.read, loads.read);
  add("setup", seconds.setup, loads.setup);
  add("run", seconds.run, loads.run);
  add("validate", seconds.validate, loads.validate);
  add("write", seconds.write, loads.write);
  return phases;
}

Json halo_json(const HaloSize& halo) {
  Json json;
  json["entries"] = halo.entries;
  json["messages"] = halo.messages;
  json["most_neighbours"] = halo.most_neighbours;
  return json;
}

void add_distribution(Json& json, const Distribution& distribution) {
  json["partition"] = name_in(partition_names, distribution.partition);
  json["reorder"] = name_in(reorder_names, distribution.reorder);
  json["halo"] = halo_json(distribution.halo);
  json["halo_as_read"] = halo_json(distribution.halo_as_read);
}

Json checkpoint_json(const CheckpointReport& checkpoint) {
  Json json;
  json["engine"] = checkpoint.engine;
  json["written"] = checkpoint.written;
  json["failed"] = checkpoint.failed;
  for (const auto& [key, file] :
       {std::pair("resumed", checkpoint.resumed), std::pair("latest", checkpoint.latest)}) {
    if (!file.empty()) json[key] = std::filesystem::absolute(file).string();
  }
  return json;
}

Json skipped_step_json(const StepReport& step) {
  Json json = Json::parse(step.from_earlier_launch);
  json.erase("name");
  if (!step.name.empty()) json["name"] = step.name;
  json["skipped"] = true;
  return json;
}

Json step_json(const StepReport& step) {
  if (!step.from_earlier_launch.empty()) return skipped_step_json(step);
  Json json;
  if (!step.name.empty()) json["name"] = step.name;
  json["operation"] = name_in(operation_names, step.operation);
  if (step.matrix) {
    json["rows"] = step.matrix->rows;
    json["columns"] = step.matrix->columns;
    json["nonzeros"] = step.matrix->nonzeros;
    json["matrix_hash"] = fmt::format("{:016x}", step.matrix_hash);
    json["complex"] = step.complex;
    json["reused_matrix"] = step.reused_matrix;
    json["reused_setup"] = step.reused_setup;
  }
  if (step.triangle) json["triangle"] = name_in(triangle_names, step.triangle);
  if (step.distribution) add_distribution(json, *step.distribution);
  if (step.solve) add_solve(json, *step.solve);
  if (step.result) add_result(json, step, *step.result);
  if (step.validation) json["validation"] = validation_json(*step.validation);
  json["repeat"] = step.repeat;
  if (step.seconds.run > 0) {
    json["bytes_moved"] = step.bytes_moved;
    json["gigabytes_per_second"] = step.gigabytes_per_second();
  }
  json["seconds"] = seconds_json(step.seconds);
  json["phases"] = phases_json(step.seconds, step.loads);
  return json;
}

std::optional<double> largest_of_all(const std::vector<ColumnOutcome>& columns,
                                     std::optional<double> ColumnOutcome::*figure) {
  double largest = 0;
  for (const ColumnOutcome& column : columns) {
    const std::optional<double>& own = column.*figure;
    if (!own) return std::nullopt;
    largest = std::max(largest, *own);
  }
  return largest;
}

}  // namespace

std::optional<double> SolveReport::estimated_error() const {
  return largest_of_all(outcome.columns, &ColumnOutcome::estimated_error);
}

std::optional<double> SolveReport::inconsistency() const {
  return largest_of_all(outcome.columns, &ColumnOutcome::inconsistency);
}

const ColumnOutcome& SolveReport::leading_column() const {
  const auto short_one = std::ranges::find_if(outcome.columns, [](const ColumnOutcome& column) {
    return column.status != SolveStatus::converged;
  });
  if (short_one != outcome.columns.end()) return *short_one;
  return *std::ranges::max_element(outcome.columns, {}, &ColumnOutcome::iterations);
}

std::int64_t SolveReport::iterations() const {
  return std::ranges::max_element(outcome.columns, {}, &ColumnOutcome::iterations)->iterations;
}

double SolveReport::relative_residual() const {
  double largest = 0;
  for (const ColumnOutcome& column : outcome.columns) {
    if (std::isnan(column.relative_residual)) return column.relative_residual;
    largest = std::max(largest, column.relative_residual);
  }
  return largest;
}

double ResultSummary::norm() const {
  double total = 0;
  for (const double column_norm : column_norms) total = hypotenuse(total, column_norm);
  return total;
}

double StepReport::gigabytes_per_second() const {
  if (seconds.fastest_repeat <= 0) return 0;
  return static_cast<double>(bytes_moved) / seconds.fastest_repeat / 1e9;
}

std::string to_json(const Report& report) {
  Json json;
  json["format_version"] = format_version;
  json["echelon_version"] = version();
  json["status"] = status_of(report);
  if (report.failure) json["message"] = report.failure->what();
  json["exit_code"] = static_cast<int>(report.failure ? report.failure->code() : ExitCode::ok);
  json["ranks"] = report.ranks;
  json["transport"] = message_layer().name;
  if (report.device) add_device(json, *report.device, report.steps);
  if (report.precision) json["precision"] = name_in(precision_names, *report.precision);
  if (!report.output.empty()) json["output"] = std::filesystem::absolute(report.output).string();
  if (report.checkpoint) json["checkpoint"] = checkpoint_json(*report.checkpoint);
  json["peak_memory_bytes"] = report.peak_memory_bytes;
  json["notices"] = report.notices;
  json["steps"] = Json::array();
  for (const StepReport& step : report.steps) json["steps"].push_back(step_json(step));
  // File names, and so messages, need not be UTF-8.
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_json(const StepReport& step) {
  return step_json(step).dump(-1, ' ', false, Json::error_handler_t::replace);
}

StepReport earlier_step(std::string json) {
  StepReport step;
  const Json saved = Json::parse(json);
  if (saved.contains("validation")) step.validation.emplace();
  if (saved.contains("method")) step.operation = Operation::solve;
  if (saved.contains("estimated_error"))
    step.estimated_error = saved["estimated_error"].get<double>();
  step.from_earlier_launch = std::move(json);
  return step;
}

bool is_report(const std::filesystem::path& file) {
  constexpr std::string_view opening = "{\n \"format_version\":";
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(file, unknown)) return false;
  std::string found(opening.size(), '\0');
  std::ifstream(file).read(found.data(), std::ssize(found));
  return found == opening;
}

}  // namespace echelon
