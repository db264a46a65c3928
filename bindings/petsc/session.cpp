#include "bindings/petsc/session.hpp"

#include <nlohmann/json.hpp>
#include <tuple>

#include "bindings/petsc/null_spaces.hpp"

namespace echelon::petsc {
namespace {

void log_to_info(std::int32_t level, const char* text, void* owner) {
  std::ignore = PetscInfo(object(owner), "Echelon: %s%s\n",
                          level == ECHELON_WARNING ? "warning: " : "", text);
}

PetscErrorCode view_report(echelon_solver* solver, PetscViewer viewer) {
  const char* text = nullptr;
  if (echelon_get_report(solver, &text) != ECHELON_OK) return success;
  const auto report = nlohmann::json::parse(text);
  const auto line = [viewer](const std::string& words) {
    return PetscViewerASCIIPrintf(viewer, "  %s\n", words.c_str());
  };
  if (report.contains("settings")) PetscCall(line(report["settings"].get<std::string>()));
  if (report.contains("multigrid")) {
    std::string rows = "rows of the levels:";
    for (const auto& level : report["multigrid"]["levels"]) rows += " " + level["rows"].dump();
    PetscCall(line(rows));
  }
  for (const char* key : {"relative_residual", "estimated_error", "singular", "result_hash"}) {
    if (report.contains(key)) PetscCall(line(key + (": " + report[key].dump())));
  }
  return success;
}

}  // namespace

PetscErrorCode Session::check(int status) {
  failure_ = status == ECHELON_OK ? "" : echelon_message();
  switch (status) {
    case ECHELON_OK:
      return success;
    case ECHELON_NUMERICAL:
    case ECHELON_MISMATCH:
    case ECHELON_NOT_CONVERGED:
      return PetscInfo(owner_, "Echelon: %s\n", failure_.c_str());
    case ECHELON_BAD_INPUT:
      SETERRQ(comm(), PETSC_ERR_ARG_WRONG, "Echelon: %s", failure_.c_str());
    default:
      SETERRQ(comm(), PETSC_ERR_LIB, "Echelon: %s", failure_.c_str());
  }
}

void Session::close() {
  echelon_destroy(solver_);
  solver_ = nullptr;
  ready_ = false;
  options_.reset();
  defaults_.clear();
  failure_.clear();
  null_space_ = near_null_space_ = {};
}

PetscErrorCode Session::open(const std::string& options) {
  close();
  PetscCall(check(echelon_create(comm(), is_single ? "precision: single" : nullptr, &solver_)));
  PetscCall(check(echelon_set_options(solver_, options.c_str())));
  PetscCall(check(echelon_set_log(solver_, log_to_info, owner_)));
  if (transposed_) PetscCall(check(echelon_set_options(solver_, "transpose: true")));
  options_ = options;
  return success;
}

PetscErrorCode Session::configure(const std::string& options, const std::string& defaults) {
  if (options != options_) PetscCall(open(options));
  if (defaults == defaults_) return success;
  defaults_.clear();
  PetscCall(check(echelon_set_options(solver_, defaults.c_str())));
  PetscCall(check(echelon_set_options(solver_, options.c_str())));
  defaults_ = defaults;
  return success;
}

PetscErrorCode Session::follow_space(const char* key, MatNullSpace space, Mat matrix,
                                     SpaceVersion& known, bool& changed) {
  PetscObjectId id = 0;
  if (space != nullptr) PetscCall(PetscObjectGetId(object(space), &id));
  if (id == known.id) return success;

  PetscInt rows = 0;
  SpanningVectors vectors;
  PetscCall(MatGetLocalSize(matrix, &rows, nullptr));
  PetscCall(vectors.read(space, rows));
  const SpaceVersion now{id, vectors.hash()};
  bool differs = known.id == 0 || now.hash != known.hash;
  PetscCall(on_any_rank(comm(), differs));
  if (differs) {
    PetscCall(check(echelon_attach_vectors(solver_, key, vectors.get())));
    changed = true;
  }
  known = now;
  return success;
}

PetscErrorCode Session::follow(const Operators& operators) {
  const char* const advice =
      role_ == Role::solver
          ? "With an assembled matrix for the preconditioner, use -pc_type echelon under one of "
            "PETSc's own methods."
          : "Give an assembled matrix for the preconditioner.";
  const bool separate = operators.for_preconditioner != nullptr;
  MatrixVersion matrix;
  MatrixVersion other;
  PetscCall(version_of(operators.matrix, advice, matrix));
  PetscCall(version_of(operators.for_preconditioner, advice, other));
  const MatrixVersion& source = separate ? other : matrix;

  bool anew = !ready_;
  ready_ = false;
  PetscCall(follow_space("nullspace", operators.null_space, operators.matrix, null_space_, anew));
  // Multigrid is for real systems alone.
  MatNullSpace modes = is_complex ? nullptr : operators.near_null_space;
  PetscCall(follow_space("near_nullspace", modes, operators.matrix, near_null_space_, anew));

  bool new_values = matrix != matrix_;
  bool new_preconditioner = !operators.keep_preconditioner && source != preconditioned_;
  bool new_pattern =
      matrix.converted || matrix.id != matrix_.id || matrix.pattern != matrix_.pattern;
  PetscCall(on_any_rank(comm(), new_values, new_preconditioner, new_pattern));
  if (!anew && !new_values && !new_preconditioner) {
    ready_ = true;
    return success;
  }

  // As in PETSc, another matrix is another problem, which the old analysis need not suit.
  const bool may_update = !anew && (!new_preconditioner || source.id == preconditioned_.id);
  if (may_update) PetscCall(update(operators, new_pattern, !new_preconditioner));
  if (!ready_) {
    PetscCall(set_up(operators));
    new_preconditioner = true;
  }
  // Some of PETSc's conversions count as a change to their source.
  if (matrix.converted) PetscCall(version_of(operators.matrix, advice, matrix));
  if (other.converted) PetscCall(version_of(operators.for_preconditioner, advice, other));
  matrix_ = matrix;
  if (new_preconditioner) preconditioned_ = source;
  return success;
}

// Leaves it not ready if Echelon refuses, as it does when the pattern is another after all.
PetscErrorCode Session::update(const Operators& operators, bool with_pattern, bool keep) {
  MatrixRows rows;
  if (!keep && operators.for_preconditioner != nullptr) {
    MatrixRows other;
    PetscCall(other.read(operators.for_preconditioner, MatrixRows::Parts::all));
    if (echelon_attach_matrix(solver_, "preconditioner", other.get()) != ECHELON_OK) return success;
  }
  PetscCall(rows.read(operators.matrix,
                      with_pattern ? MatrixRows::Parts::all : MatrixRows::Parts::values));
  const int status = echelon_update(solver_, rows.get(), keep ? ECHELON_KEEP_PRECONDITIONER : 0);
  if (status == ECHELON_BAD_INPUT) return success;
  PetscCall(check(status));
  ready_ = status == ECHELON_OK;
  if (ready_) ++(keep ? updates_of_matrix_alone_ : updates_);
  return success;
}

PetscErrorCode Session::set_up(const Operators& operators) {
  int status = ECHELON_OK;
  // PETSc's solvers take a matrix that is not finite for a failure of the numbers, from which a
  // time stepper can recover.
  const auto note = [&](int given, const MatrixRows& rows) -> PetscErrorCode {
    bool not_finite = given == ECHELON_BAD_INPUT && !rows.finite();
    if (given == ECHELON_BAD_INPUT) PetscCall(on_any_rank(comm(), not_finite));
    status = not_finite ? ECHELON_NUMERICAL : given;
    return check(status);
  };
  if (operators.for_preconditioner != nullptr) {
    MatrixRows other;
    PetscCall(other.read(operators.for_preconditioner, MatrixRows::Parts::all));
    PetscCall(note(echelon_attach_matrix(solver_, "preconditioner", other.get()), other));
    if (status != ECHELON_OK) return success;
  } else {
    PetscCall(check(echelon_attach_matrix(solver_, "preconditioner", nullptr)));
  }
  MatrixRows rows;
  PetscCall(rows.read(operators.matrix, MatrixRows::Parts::all));
  const int flags = role_ == Role::preconditioner ? ECHELON_PRECONDITIONER_ONLY : 0;
  PetscCall(note(echelon_set_up(solver_, rows.get(), 1, flags), rows));
  ready_ = status == ECHELON_OK;
  if (ready_) ++set_ups_;
  return success;
}

PetscErrorCode Session::view(PetscViewer viewer) const {
  if (solver_ == nullptr) return success;
  PetscCall(PetscViewerASCIIPrintf(
      viewer, "  %sset-ups %d, updates %d, updates of the matrix alone %d\n",
      transposed_ ? "for the transpose: " : "", set_ups_, updates_, updates_of_matrix_alone_));
  if (!defaults_.empty()) {
    PetscCall(PetscViewerASCIIPrintf(viewer, "  from PETSc: %s\n", defaults_.c_str()));
  }
  if (!failure_.empty()) {
    PetscCall(PetscViewerASCIIPrintf(viewer, "  failed: %s\n", failure_.c_str()));
  }
  return view_report(solver_, viewer);
}

PetscErrorCode Sessions::choose(const Operators& operators, bool transpose, Session*& session) {
  session = &plain;
  if (!transpose) return success;
  for (Mat matrix : {operators.matrix, operators.for_preconditioner}) {
    PetscBool known = PETSC_TRUE;
    PetscBool symmetric = PETSC_TRUE;
    if (matrix != nullptr) PetscCall(MatIsSymmetricKnown(matrix, &known, &symmetric));
    if (!known || !symmetric) session = &transposed;
  }
  return success;
}

PetscErrorCode Sessions::view(PetscViewer viewer) const {
  PetscBool ascii = PETSC_FALSE;
  PetscCall(PetscObjectTypeCompare(object(viewer), PETSCVIEWERASCII, &ascii));
  if (!ascii) return success;
  PetscCall(PetscViewerASCIIPrintf(viewer, "  Echelon %s\n", echelon_version()));
  if (!options.empty()) {
    PetscCall(PetscViewerASCIIPrintf(viewer, "  options: %s\n", options.c_str()));
  }
  PetscCall(plain.view(viewer));
  return transposed.view(viewer);
}

void Sessions::close() {
  plain.close();
  transposed.close();
}

PetscErrorCode find_near_null_space(Mat system, Mat for_preconditioner, MatNullSpace& space) {
  PetscCall(MatGetNearNullSpace(for_preconditioner, &space));
  if (space == nullptr) PetscCall(MatGetNearNullSpace(system, &space));
  return success;
}

}  // namespace echelon::petsc
