#include "engine/report/step_json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/settings/names.hpp"
#include "solvers/direct/facts.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/strategy/description.hpp"

namespace echelon {
namespace {

Json factor_json(const FactorFacts& factor) {
  Json json;
  json["nonzeros"] = factor.nonzeros;
  json["flops"] = factor.flops;
  json["ordering"] = factor.ordering;
  if (factor.inertia) json["inertia"] = *factor.inertia;
  json["matched"] = factor.matched;
  json["delayed_pivots"] = factor.delayed_pivots;
  json["null_pivots"] = factor.null_pivots;
  return json;
}

bool factors_by_rank(const PreconditionerOptions& options) {
  return options.scope == Scope::rank || std::ranges::any_of(options.schur.blocks, factors_by_rank);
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
  if (solve.outcome.factor) json["factor"] = factor_json(*solve.outcome.factor);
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

}  // namespace

Json step_json(const StepReport& step) {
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
    json["updated_setup"] = step.updated_setup;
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
  if (step.gpu)
    json["gpu"] = {{"launches", step.gpu->launches}, {"collectives", step.gpu->collectives}};
  json["seconds"] = seconds_json(step.seconds);
  json["phases"] = phases_json(step.seconds, step.loads);
  return json;
}

void add_device(Json& json, const DeviceInfo& device, std::span<const StepReport> steps) {
  const auto depends_on_ranks = [](const StepReport& step) {
    return (step.solve && factors_by_rank(step.solve->options.preconditioner)) ||
           (step.distribution && step.distribution->partition == Partition::graph);
  };
  json["backend"] = device.backend;
  json["kernels"] = device.kernels;
  if (!device.device.empty()) json["device"] = device.device;
  if (!device.collectives.empty()) json["collectives"] = device.collectives;
  json["reproducible"] = device.reproducible && std::ranges::none_of(steps, depends_on_ranks);
}

}  // namespace echelon
