#include "options/keys/solver_keys.hpp"

#include "options/keys/preconditioner_keys.hpp"
#include "options/keys/sources.hpp"
#include "solvers/generators/elasticity.hpp"

namespace echelon::keys {
namespace {

Form<std::optional<double>> accuracy_form(double least) {
  const auto read = [least](const Field& field) -> std::optional<double> {
    if (field.match({"false"})) return std::nullopt;
    const double accuracy = field.real();
    if (accuracy >= least && accuracy < 1) return accuracy;
    throw field.expected(fmt::format("`off`, or at least {:.0e} and below 1", least),
                         "it is the largest error, relative to the answer's largest entry");
  };
  const auto write = [](const std::optional<double>& accuracy) {
    return accuracy ? scalar_value(*accuracy) : scalar_value("off");
  };
  return {
      read, write,
      either({word_shape({"false"}), {.kind = Shape::Kind::number, .least = least, .below = 1}})};
}

// It holds for any preconditioner, since a renumbering keeps the nodes together too.
void take_block_size_of_generator(Step& step) {
  const auto* model = std::get_if<GeneratedMatrix>(&step.matrix);
  if (model != nullptr && model->kind == elasticity_kind) {
    step.solver.preconditioner.multigrid.block_size = elasticity_block_size;
  }
}

void check_fits_method(const SolverOptions& solver, const Field& preconditioner) {
  const PreconditionerKind kind = solver.preconditioner.kind;
  if (solver.method != MethodKind::direct || kind == PreconditionerKind::automatic ||
      kind == PreconditionerKind::direct) {
    return;
  }
  throw preconditioner.expected("`auto` or `direct`",
                                "the direct method uses its own factor, so remove one of the two");
}

}  // namespace

OptionTable solver_keys(Step& step, Precision precision) {
  SolverOptions& solver = step.solver;
  const bool single = precision == Precision::binary32;
  // To state the default tolerance would make it binding.
  const auto tolerance_binds = [&solver] { return !solver.excuses_rounding(); };
  return {
      Option("method", solver.method, choice(method_names), "A Krylov method, or `direct`")
          .selects(),
      Option("preconditioner", preconditioner_value(step), "A name, or a type with options")
          .by_default([&step](const Field&) { take_block_size_of_generator(step); })
          .then([&step](const Field& field, const Field&) {
            check_fits_method(step.solver, field);
            for (auto& [key, source] : step.attached.matrices) share_scalar(step.matrix, source);
          }),
      Option("accuracy", solver.accuracy, accuracy_form(single ? 2e-7 : 4e-16),
             "The largest estimated error, relative to the answer's largest entry")
          .by_default([&solver, single](const Field& map) {
            solver.tolerance_given = map.find("rtol") || map.find("atol");
            solver.accuracy = usual_accuracy(single);
            if (solver.tolerance_given) solver.accuracy.reset();
          }),
      Option("rtol", solver.rtol, fraction("a vector of zeros would meet that"),
             "Ends at |b - Ax| <= max(rtol |b|, atol)")
          .by_default([&solver, single](const Field&) {
            if (single) solver.rtol = 1e-5;
          })
          .stated_if(tolerance_binds),
      Option("atol", solver.atol, non_negative(), "The absolute tolerance")
          .stated_if(tolerance_binds),
      Option("max_iterations", solver.max_iterations, integer(0), "The limit"),
      Option("restart", solver.restart, integer(1, 2000), "The length of a GMRES cycle")
          .only_for({"gmres", "fgmres", "auto"})
          .stated_if([&solver] { return solver.restart || has_basis(solver.method); })
          .stated_as([&solver] { return scalar_value(solver.restart.value_or(default_restart)); }),
  };
}

}  // namespace echelon::keys
