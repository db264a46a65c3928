#include "options/keys/step_keys.hpp"

#include "options/keys/solver_keys.hpp"
#include "options/keys/sources.hpp"
#include "options/settings/names.hpp"

namespace echelon::keys {
namespace {

void read_null_space(const Field& field, Step& step) {
  const Words words = Field::words_of(null_space_names);
  if (field.match(words)) {
    step.solver.null_space = field.choice(null_space_names);
    return;
  }
  if (field.in_library()) {
    const std::string guess = suggestion(field.value().text, words);
    throw field.expected(alternatives(words),
                         guess.empty()
                             ? "pass vectors to echelon_attach_vectors, with the key \"nullspace\""
                             : guess);
  }
  step.solver.null_space = NullSpaceKind::given;
  step.null_vectors = vectors_form(words).read(field);
  share_scalar(step.matrix, step.null_vectors);
}

Binding null_space_value(Step& step) {
  return {[&step](const Field& field) { read_null_space(field, step); },
          [&step] {
            return step.null_vectors ? vectors_form().write(*step.null_vectors)
                                     : choice(null_space_names).write(step.solver.null_space);
          },
          [] {
            return either({choice(null_space_names).shape, vectors_form().shape});
          }};
}

Option input_option(std::string_view key, Step& step, std::string_view help) {
  return Option(key, step.input, vectors_form(), help)
      .required("add it with a file, a list of numbers, or `ones`")
      .then([&step](const Field&, const Field&) { share_scalar(step.matrix, step.input); });
}

void refuse_extract_without_side(const Field& field, const TriangleOptions& triangle) {
  if (!triangle.extract || triangle.side) return;
  throw field.error("needs to know which triangle\n  add `triangle: lower` or `triangle: upper`");
}

}  // namespace

OptionTable step_keys(Step& step, Precision precision) {
  TriangleOptions& triangle = step.triangle;
  const auto solver = [&step, precision] { return solver_keys(step, precision); };
  return {
      Option("matrix", step.matrix, matrix_form(), "A file, a model problem or dense rows")
          .required("add a line such as `matrix: a.h5`")
          .case_only("pass the matrix to echelon_set_up"),
      Option("operation", step.operation, choice(operation_names), "What to compute")
          .required("add `operation:` with spmv, trisolve or solve")
          .selects(),
      input_option("rhs", step, "The right-hand sides of solve and trisolve")
          .only_for({"solve", "trisolve"})
          .elsewhere("call it `vector`")
          .case_only("pass the right-hand sides to echelon_solve"),
      input_option("vector", step, "What spmv multiplies")
          .only_for({"spmv"})
          .elsewhere("call it `rhs`")
          .case_only("pass the vectors to echelon_multiply"),
      Option("triangle", triangle.side, choice(triangle_names), "The side of the stored matrix")
          .only_for({"trisolve"}),
      Option("extract", triangle.extract, flag(), "Ignore the other side")
          .only_for({"trisolve"})
          .then([&triangle](const Field& field, const Field&) {
            refuse_extract_without_side(field, triangle);
          }),
      Option("unit_diagonal", triangle.unit_diagonal, flag(), "Take the diagonal as ones")
          .only_for({"trisolve"}),
      Option("initial_guess", step.initial_guess, vectors_form(), "Where a solve starts")
          .only_for({"solve"})
          .case_only("pass the guess to echelon_solve")
          .then([&step](const Field&, const Field&) {
            share_scalar(step.matrix, step.initial_guess);
          })
          .stated_as([&step] {
            return vectors_form().write(step.initial_guess.value_or(NamedVector::zeros));
          }),
      Option("solver", section(solver), "The settings of solve")
          .only_for({"solve"})
          .by_default([solver](const Field&) { solver().set_defaults(); }),
      Option("nullspace", null_space_value(step), "The null space of a singular matrix")
          .only_for({"solve"}),
      Option("transpose", step.transpose, choice(transpose_names), "Use the transposed matrix"),
      Option("repeat", step.repeat, integer(1), "Runs on one set-up, for timing")
          .case_only("call the operation as often as you need: the set-up stays"),
  };
}

}  // namespace echelon::keys
