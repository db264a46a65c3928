#include "app/check/matrix_check.hpp"

#include "app/run/inputs/problem.hpp"
#include "options/settings/names.hpp"
#include "solvers/direct/plan.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/preconditioners/schur/field_split.hpp"
#include "solvers/strategy/strategy.hpp"

namespace echelon {
namespace {

// A model problem has a symmetric pattern. It ties its first two rows and has a full diagonal, but
// for Stokes flow, whose first row meets a pressure in the fourth.
ExaminedMatrix outline_of(const GeneratedSize& size) {
  const Offset half = (size.nonzeros - size.rows + size.zero_diagonals) / 2;
  const GlobalIndex tied = size.zero_diagonals > 0 ? 3 : 1;
  TriangleSurvey survey{{.below = {half, tied, 0}, .above = {half, 0, tied}}};
  if (size.zero_diagonals > 0) survey.first_zero_diagonal = tied;
  return {.shape = {size.rows, size.rows, size.nonzeros}, .content = survey};
}

ExaminedMatrix hold(const Communicator& comm, const MatrixSource& source, Arrival arrival,
                    Log& log) {
  SharedMatrix matrix = load_matrix(comm, source, log);
  return {shape_of(comm, matrix), std::holds_alternative<MatrixPointer<Complex64>>(matrix), arrival,
          std::move(matrix)};
}

void check_surveyed(const Step& step, const TriangleSurvey& survey, StepOutline& outline) {
  const MatrixShape& shape = outline.matrix;
  if (step.operation == Operation::spmv) return;
  require_square(step.operation == Operation::solve ? "a solve" : "a triangular solve", shape.rows,
                 shape.columns);
  if (step.operation == Operation::solve) return;
  const TriangleOptions& options = step.triangle;
  const Triangle side =
      options.extract && options.side ? *options.side : checked_side(survey.sides, options.side);
  if (survey.first_zero_diagonal && !options.unit_diagonal) {
    throw singular_triangle(*survey.first_zero_diagonal);
  }
  outline.triangle = side;
  outline.applied_nonzeros =
      shape.rows + (side == Triangle::lower ? survey.sides.below : survey.sides.above).count;
}

template <class T>
void check_applied(const Communicator& comm, const Step& step, const HostMatrix<T>& applied,
                   const Attached& attached, StepOutline& outline) {
  outline.applied_nonzeros = comm.sum(applied.local.nonzeros());
  if (step.operation != Operation::solve) return;
  SolverOptions options = step.solver;
  Log silent;
  const Guidance guidance = guidance_from(comm, attached, options.preconditioner, applied, silent);
  options.preconditioner = guidance.lent_to(options.preconditioner);
  const bool has_own_matrix = step.attached.matrices.contains(attachment::matrix);
  if constexpr (!is_complex<T>) {
    if (options.preconditioner.kind == PreconditionerKind::schur && !has_own_matrix) {
      schur::split_of(comm, applied, guidance.fields.get());
    }
  }
  Strategy strategy = choose_strategy(comm, applied, options, outline.result.columns);
  // The outline outlives the guidance.
  for (SolverOptions& rung : strategy.rungs) {
    rung.preconditioner = Guidance().lent_to(rung.preconditioner);
  }
  outline.solver = strategy.rungs.front();
  outline.reason = strategy.reason;
  outline.fallbacks.assign(strategy.rungs.begin() + 1, strategy.rungs.end());
  if (outline.solver.preconditioner.kind == PreconditionerKind::direct)
    outline.plan = strategy.quotes.plan;
  if (!outline.plan && outline.solver.preconditioner.kind == PreconditionerKind::direct &&
      !has_own_matrix) {
    outline.plan = plan_direct(comm, strategy.factored(applied), silent);
  }
}

// Poses the problem as a run does, with one vector that is made by rule. The preconditioner's own
// matrix is left out, since it may be too large to hold.
template <class Single>
void check_held(const Communicator& comm, Step step, Precision precision,
                const MatrixPointer<Wide<Single>>& matrix, StepOutline& outline) {
  if (!is_manufactured(step.input)) step.input = NamedVector::zeros;
  step.initial_guess.reset();
  step.null_vectors.reset();
  Log silent;
  Inputs inputs = load_vectors(comm, step, nullptr, silent);
  inputs.matrix = matrix;
  if (const auto& sources = step.attached.matrices; sources.contains(attachment::second_matrix)) {
    inputs.attached.matrices[attachment::second_matrix] =
        load_matrix(comm, sources.at(attachment::second_matrix), silent);
  }
  const auto problem = pose_problem<Wide<Single>>(comm, step, std::move(inputs), std::nullopt);
  outline.triangle = stored_side(step, problem.frame);
  about(name_of(step.matrix), [&] {
    if (precision == Precision::binary32) {
      check_applied(comm, step, convert_matrix<Single>(comm, *problem.applied), problem.attached,
                    outline);
    } else {
      check_applied(comm, step, *problem.applied, problem.attached, outline);
    }
  });
  if (precision == Precision::binary32) {
    about(name_of(step.input, input_key(step.operation)),
          [&] { convert_vectors<Single>(comm, problem.input); });
  }
}

}  // namespace

ExaminedMatrix examine_matrix(const Communicator& comm, const MatrixSource& source, Log& log) {
  const Offset most = held_per_rank * comm.size();
  if (const auto* model = std::get_if<GeneratedMatrix>(&source)) {
    const GeneratedSize size = generated_size(model->kind, model->size);
    if (size.rows + size.nonzeros > most) return outline_of(size);
  }
  const auto* file = std::get_if<FileObject>(&source);
  if (file == nullptr) return hold(comm, source, Arrival::by_rows, log);
  const std::optional<Survey> survey = survey_file(comm, *file, Wanted::matrix, most, log);
  if (!survey) return hold(comm, source, Arrival::by_entries, log);
  const Arrival arrival = survey->by_columns ? Arrival::by_columns : Arrival::by_rows;
  if (!survey->scanned) return hold(comm, source, arrival, log);
  return {
      {survey->rows, survey->columns, survey->entries}, survey->complex, arrival, *survey->scanned};
}

void check_operator(const Communicator& comm, const Step& step, Precision precision,
                    const ExaminedMatrix& matrix, StepOutline& outline) {
  outline.matrix = matrix.shape;
  outline.complex_matrix = matrix.complex;
  outline.arrival = matrix.arrival;
  outline.applied_nonzeros = matrix.shape.nonzeros;
  outline.solver = step.solver;
  if (const auto* survey = std::get_if<TriangleSurvey>(&matrix.content)) {
    about(name_of(step.matrix), [&] { check_surveyed(step, *survey, outline); });
    const bool below = survey->sides.below.count > 0;
    if (matrix.shape.rows == matrix.shape.columns && below != (survey->sides.above.count > 0)) {
      outline.lone_side = below ? Triangle::lower : Triangle::upper;
    }
    if (precision == Precision::binary32) {
      outline.unchecked.emplace_back("that the matrix's values fit in single precision");
    }
    if (step.operation == Operation::solve &&
        (step.solver.method == MethodKind::automatic ||
         step.solver.preconditioner.kind == PreconditionerKind::automatic)) {
      outline.unchecked.emplace_back("what `auto` will choose, which may take more memory");
    }
    if (step.solver.preconditioner.kind == PreconditionerKind::schur) {
      outline.unchecked.emplace_back("schur's fields, and the sizes of what belongs to them");
    }
    if (step.solver.method == MethodKind::direct ||
        step.solver.preconditioner.kind == PreconditionerKind::direct) {
      outline.unchecked.push_back(
          fmt::format("the direct factor and its memory: run this check on {} ranks",
                      (matrix.shape.rows + matrix.shape.nonzeros) / held_per_rank + 1));
    }
    if (is_manufactured(step.input)) {
      outline.unchecked.emplace_back("that `manufactured` does not overflow");
    }
    return;
  }
  const auto& held = std::get<SharedMatrix>(matrix.content);
  outline.lone_side = lone_triangle(comm, held);
  if (const auto* real = std::get_if<MatrixPointer<double>>(&held)) {
    check_held<float>(comm, step, precision, *real, outline);
  } else {
    check_held<Complex32>(comm, step, precision, std::get<MatrixPointer<Complex64>>(held), outline);
  }
}

}  // namespace echelon
