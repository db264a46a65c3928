#include "options/keys/solver_keys.hpp"

#include <algorithm>

#include "options/keys/sources.hpp"
#include "options/settings/names.hpp"
#include "solvers/generators/elasticity.hpp"

namespace echelon {
namespace {

constexpr int longest_restart = 2000;
constexpr int highest_level = 1000;
constexpr int highest_degree = 100;
constexpr int largest_node = 32;
constexpr int most_sweeps = 6;
constexpr double single_precision_rtol = 1e-5;

void refuse_options_of_other_types(const Field& field, PreconditionerKind kind) {
  Words all{"type"};
  for (const auto& [name, other] : preconditioner_names) {
    for (const std::string_view key : option_keys(other)) {
      if (std::ranges::count(all, key) == 0) all.push_back(key);
    }
  }
  field.allow_keys(all);
  const Words own = option_keys(kind);
  for (const std::string_view key : std::span(all).subspan(1)) {
    const auto f = field.find(key);
    if (!f || std::ranges::count(own, key) > 0) continue;
    throw f->error(
        fmt::format("does not apply to `type: {}`\n  {}", name_in(preconditioner_names, kind),
                    own.empty() ? "it has no options" : "it takes " + alternatives(own)));
  }
}

void read_multigrid(const Field& field, Step& step) {
  MultigridOptions& options = step.solver.preconditioner.multigrid;
  if (const auto f = field.find("block_size")) {
    options.block_size = static_cast<int>(f->integer(1, largest_node));
  }
  if (const auto f = field.find("near_nullspace")) {
    if (f->is_map()) f->allow_keys({"file", "path", "scalar"});
    const VectorSource source = read_vector_source(*f);
    if (!std::holds_alternative<FileObject>(source) && !std::holds_alternative<Table>(source)) {
      throw f->expected("a file, or a list of rows", "each vector is one column");
    }
    step.near_nullspace = source;
  }
  if (const auto f = field.find("aggregation")) options.aggregation = f->choice(aggregation_names);
  if (const auto f = field.find("cycle")) options.cycle = f->choice(cycle_names);
  if (const auto f = field.find("sweeps"))
    options.sweeps = static_cast<int>(f->integer(1, most_sweeps));
  if (const auto f = field.find("mixed_precision")) options.mixed_precision = f->flag();
}

void read_preconditioner(const Field& field, Step& step) {
  PreconditionerOptions& options = step.solver.preconditioner;
  if (!field.is_map()) {
    options.kind = field.choice(preconditioner_names);
    return;
  }
  options.kind =
      field.require("type", "add the preconditioner's name").choice(preconditioner_names);
  refuse_options_of_other_types(field, options.kind);
  if (const auto f = field.find("scope")) options.scope = f->choice(scope_names);
  if (const auto f = field.find("ordering")) options.ordering = f->choice(ordering_names);
  if (const auto f = field.find("equilibrate")) options.equilibrate = f->choice(flag_or_auto_names);
  if (const auto f = field.find("matching")) options.matching = f->flag();
  if (const auto f = field.find("drop")) {
    options.drop = f->non_negative();
    if (options.drop >= 1) throw f->expected("below 1", "that would drop every entry");
  }
  if (const auto f = field.find("fill")) {
    options.fill = options.kind == PreconditionerKind::iluk
                       ? static_cast<double>(f->integer(0, highest_level))
                       : f->non_negative();
  }
  if (const auto f = field.find("degree")) {
    options.degree = static_cast<int>(f->integer(1, highest_degree));
  }
  if (const auto f = field.find("matrix")) step.preconditioner_matrix = read_matrix_source(*f);
  read_multigrid(field, step);
}

std::optional<double> read_accuracy(const Field& field, double least) {
  if (field.match({"false"})) return std::nullopt;
  const double accuracy = field.real();
  if (accuracy >= least && accuracy < 1) return accuracy;
  throw field.expected(fmt::format("`off`, or at least {:.0e} and below 1", least),
                       "it is the largest error, relative to the answer's largest entry");
}

Words tuning_keys(PreconditionerKind kind) {
  if (kind == PreconditionerKind::chebyshev) return {"degree"};
  if (kind == PreconditionerKind::amg) {
    return {"block_size", "near_nullspace", "aggregation", "cycle", "sweeps", "mixed_precision"};
  }
  if (!is_factorisation(kind)) return {};
  Words keys{"scope", "ordering"};
  // These two treat rows and columns differently, so they would spoil a Cholesky factorisation.
  if (kind != PreconditionerKind::ic0) keys.insert(keys.end(), {"equilibrate", "matching"});
  if (has_fill(kind)) keys.emplace_back("fill");
  if (kind == PreconditionerKind::ilut) keys.emplace_back("drop");
  return keys;
}

}  // namespace

Words option_keys(PreconditionerKind kind) {
  Words keys = tuning_keys(kind);
  if (kind != PreconditionerKind::none) keys.emplace_back("matrix");
  return keys;
}

bool takes_restart(MethodKind method) {
  return has_basis(method) || method == MethodKind::automatic;
}

void read_solver(const std::optional<Field>& map, Precision precision, Step& step) {
  SolverOptions& solver = step.solver;
  const bool single = precision == Precision::binary32;
  if (single) solver.rtol = single_precision_rtol;
  solver.accuracy = usual_accuracy(single);
  solver.tolerance_given = false;
  const auto* model = std::get_if<GeneratedMatrix>(&step.matrix);
  if (model != nullptr && model->kind == elasticity_kind) {
    solver.preconditioner.multigrid.block_size = elasticity_block_size;
  }
  if (!map) return;
  const Field& field = *map;
  field.allow_keys(
      {"method", "preconditioner", "accuracy", "rtol", "atol", "max_iterations", "restart"});
  if (const auto f = field.find("method")) solver.method = f->choice(method_names);
  if (const auto f = field.find("preconditioner")) read_preconditioner(*f, step);
  if (const auto f = field.find("rtol")) {
    solver.rtol = f->non_negative();
    if (solver.rtol >= 1) throw f->expected("below 1", "a vector of zeros would meet that");
  }
  if (const auto f = field.find("atol")) solver.atol = f->non_negative();
  solver.tolerance_given = field.find("rtol") || field.find("atol");
  if (solver.tolerance_given) solver.accuracy.reset();
  if (const auto f = field.find("accuracy")) {
    solver.accuracy = read_accuracy(*f, single ? 2e-7 : 4e-16);
  }
  if (const auto f = field.find("max_iterations")) solver.max_iterations = f->integer(0);
  if (const auto f = field.find("restart")) {
    solver.restart = static_cast<int>(f->integer(1, longest_restart));
    if (!takes_restart(solver.method)) {
      throw f->error(fmt::format("does not apply to `method: {}`\n  remove it, or use gmres",
                                 name_in(method_names, solver.method)));
    }
  }
}

void read_null_space(const Field& field, Step& step) {
  const Words words = Field::words_of(null_space_names);
  if (field.is_scalar() && field.match(words)) {
    step.solver.null_space = field.choice(null_space_names);
    return;
  }
  step.solver.null_space = NullSpaceKind::given;
  step.null_vectors = read_vector_source(field, words);
}

}  // namespace echelon
