#include "app/check/step_check.hpp"

#include <algorithm>
#include <limits>

#include "app/run/inputs/problem.hpp"
#include "engine/placement/placement.hpp"
#include "options/settings/names.hpp"
#include "solvers/ordering/weights.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/schur/schur.hpp"

namespace echelon {
namespace {

template <class W>
VectorShape check_values(const Communicator& comm, const HostVectors<W>& vectors,
                         Precision precision, const std::string& name) {
  if (precision == Precision::binary32)
    about(name, [&] { convert_vectors<Narrow<W>>(comm, vectors); });
  return {vectors.layout.global_size(), vectors.columns, is_complex<W>};
}

// The shape of vectors that come from a file, a list or the step before. The others fit any matrix.
std::optional<VectorShape> examine_vectors(const Communicator& comm, const VectorSource& source,
                                           std::string_view key, Precision precision,
                                           const VectorShape& previous, StepOutline& outline,
                                           Log& log) {
  if (is_previous(source)) return previous;
  if (const auto* file = std::get_if<FileObject>(&source)) {
    const auto survey =
        survey_file(comm, *file, Wanted::vectors, std::numeric_limits<Offset>::max(), log);
    if (survey && survey->dense && survey->weight() > held_per_rank * comm.size() &&
        survey->columns <= std::numeric_limits<int>::max()) {
      outline.unchecked.push_back(
          fmt::format("the values of `{}`, which is too large to hold", key));
      return VectorShape{survey->rows, static_cast<int>(survey->columns), survey->complex};
    }
  }
  const std::optional<AnyVectors> loaded = load_source(comm, source, nullptr, log);
  if (!loaded) return std::nullopt;
  return std::visit(
      [&](const auto& vectors) {
        return check_values(comm, vectors, precision, name_of(source, key));
      },
      *loaded);
}

VectorShape made_shape(const VectorSource& source, GlobalIndex rows, int copies) {
  const auto* random = std::get_if<RandomVectors>(&source);
  return {rows, random != nullptr ? random->columns : copies};
}

}  // namespace

StepOutline check_step(const Communicator& comm, const Case& settings, const Step& step,
                       const VectorShape& previous, const std::function<ExaminedMatrix()>& matrix,
                       Log& log) {
  StepOutline outline;
  const auto examine = [&](const VectorSource& source, std::string_view key) {
    return examine_vectors(comm, source, key, settings.precision, previous, outline, log);
  };
  const std::string_view key = input_key(step.operation);
  const auto given_input = examine(step.input, key);
  const auto given_guess =
      step.initial_guess ? examine(*step.initial_guess, "initial_guess") : std::nullopt;
  const auto given_null =
      step.null_vectors ? examine(*step.null_vectors, "nullspace") : std::nullopt;
  outline.result.columns = std::max(given_input.value_or(made_shape(step.input, 0, 1)).columns, 1);
  check_operator(comm, step, settings.precision, matrix(), outline);

  const MatrixShape& shape = outline.matrix;
  const bool transposed = step.transpose != Transpose::no;
  const GlobalIndex rows = transposed ? shape.columns : shape.rows;
  const GlobalIndex columns = transposed ? shape.rows : shape.columns;
  const bool product = step.operation == Operation::spmv;
  outline.input_rows = product ? columns : rows;
  const GlobalIndex made_rows = is_manufactured(step.input) ? rows : outline.input_rows;
  const VectorShape input = given_input.value_or(made_shape(step.input, made_rows, 1));
  check_fit(step, name_of(step.input, key), input.rows, input.columns, outline.input_rows,
            product ? "columns" : "rows");
  outline.result = {rows, input.columns, outline.complex_matrix || input.complex};
  if (step.initial_guess) {
    const VectorShape guess =
        given_guess.value_or(made_shape(*step.initial_guess, columns, input.columns));
    const std::string name = name_of(*step.initial_guess, "initial_guess");
    check_fit(step, name, guess.rows, guess.columns, columns, "columns");
    check_guess_count(name, guess.columns, input.columns);
    outline.result.complex = outline.result.complex || guess.complex;
  }
  if (step.attached.matrices.contains(attachment::matrix)) {
    const MatrixSource& source = step.attached.matrices.at(attachment::matrix);
    const ExaminedMatrix other = examine_matrix(comm, source, log);
    about(name_of(source),
          [&] { check_preconditioner_fits(rows, other.shape.rows, other.shape.columns); });
    outline.result.complex = outline.result.complex || other.complex;
    outline.unchecked.emplace_back(
        "what `solver.preconditioner.matrix` does to auto's choice and the memory");
  }
  if (step.null_vectors) outline.unchecked.emplace_back("that the matrix annihilates `nullspace`");
  if (step.null_vectors && given_null) {
    check_fit(step, name_of(*step.null_vectors, "nullspace"), given_null->rows, given_null->columns,
              columns, "columns");
    outline.result.complex = outline.result.complex || given_null->complex;
  }
  const PreconditionerOptions& preconditioner = step.solver.preconditioner;
  if (preconditioner.kind == PreconditionerKind::amg) {
    check_amg_fits(rows, outline.result.complex, preconditioner.multigrid.block_size.value_or(1));
  }
  if (preconditioner.kind == PreconditionerKind::schur) check_schur_fits(outline.result.complex);
  for (const auto& [name, source] : step.attached.vectors) {
    const auto given =
        examine_vectors(comm, source, name, Precision::binary64, previous, outline, log);
    if (given && given->complex) throw complex_attachment(name);
    if (given) check_attached_vectors(name, rows, given->rows, given->columns);
  }
  // With several unknowns a node it is the nodes' graph that is gathered, whose size is unknown.
  if (settings.reorder == Reorder::rcm && may_renumber(step, rows == columns) &&
      preconditioner.multigrid.block_size.value_or(1) == 1) {
    about(name_of(step.matrix),
          [&] { check_gather_limit(rows + shape.nonzeros, "the rcm ordering"); });
  }
  wants_direct_comparison(settings.validation,
                          {std::max(rows, columns), shape.nonzeros, input.columns});
  return outline;
}

}  // namespace echelon
