#include "options/library_options.hpp"

#include "options/keys/engine_keys.hpp"
#include "options/keys/solver_keys.hpp"
#include "options/keys/steps.hpp"
#include "options/settings/names.hpp"

namespace echelon {
namespace {

void refuse_in_library(const std::optional<Field>& map, const Words& keys,
                       std::string_view advice) {
  for (const std::string_view key : keys) {
    const auto field = map ? map->find(key) : std::nullopt;
    if (field) throw field->error(fmt::format("is not an option of the library\n  {}", advice));
  }
}

}  // namespace

Value merged_options(Value base, std::string_view yaml) {
  const Origin origin{.name = "options", .has_lines = yaml.find('\n') != std::string_view::npos};
  Value changes = parse_yaml(std::string(yaml), origin);
  if (changes.kind == Value::Kind::null) return base;
  if (changes.kind != Value::Kind::map) {
    throw changes.error(
        "expected keys, such as `solver: {method: cg}`, with a space after each colon");
  }
  merge_into(base, std::move(changes));
  return base;
}

LibraryOptions read_options(const Value& options) {
  const Field top(options, "");
  const auto solver = top.find("solver");
  const auto preconditioner = solver ? solver->find("preconditioner") : std::nullopt;
  refuse_in_library(top, {"matrix"}, "pass the matrix to echelon_set_up");
  refuse_in_library(top, {"rhs", "vector", "initial_guess"}, "pass vectors to each call");
  refuse_in_library(
      top, {"steps", "repeat", "output", "report", "checkpoint", "restart", "stop_after", "ucx"},
      "only a case has it");
  refuse_in_library(preconditioner, {"near_nullspace"}, "pass it to echelon_attach_vectors");
  refuse_in_library(preconditioner, {"matrix"}, "pass it to echelon_attach_matrix");
  top.allow_keys({"operation", "triangle", "extract", "unit_diagonal", "transpose", "solver",
                  "nullspace", "precision", "backend", "cuda", "partition", "reorder", "validate"});
  const EngineOptions engine = read_engine_keys(top);
  Step step;
  step.operation = Operation::solve;
  if (const auto f = top.find("operation")) step.operation = f->choice(operation_names);
  refuse_keys_of_other_operations(top, step.operation);
  step.triangle = read_triangle(top);
  if (const auto f = top.find("transpose")) step.transpose = f->choice(transpose_names);
  read_solver(solver, engine.precision, step);
  if (const auto f = top.find("nullspace")) step.solver.null_space = f->choice(null_space_names);
  return {step, engine, preconditioner && preconditioner->find("block_size"),
          top.find("nullspace").has_value()};
}

}  // namespace echelon
