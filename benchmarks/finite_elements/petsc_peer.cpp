// One turn of a PETSc solver, for peers.py:
//   petsc_peer -matrix FILE -rhs FILE -answer FILE [HINT]... [PETSc's own options]
// Files are in PETSc's binary format. It prints a line of JSON. The hints are what an expert knows:
//   -definite          the matrix is symmetric and positive (semi)definite
//   -modes FILE        the six rigid-body modes
//   -nullspace FILE    the null vector
//   -fixed FILE        1 for each boundary row, which is eliminated while the clock runs
//   -fields FILE       0 or 1 for each row
//   -schur FILE        an approximate Schur complement
// With -reference FILE, the solve stops as Oracle says. Objects live until the process ends.

#include <petscksp.h>

#include <array>
#include <ctime>
#include <limits>
#include <string>
#include <vector>

namespace {

constexpr PetscErrorCode ok{};

// The processor's clock on one rank, and the wall clock on several, where waiting counts.
double now() {
  int ranks = 0;
  MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
  if (ranks == 1) return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  MPI_Barrier(PETSC_COMM_WORLD);
  return MPI_Wtime();
}

// Empty if the option is not given.
std::string file_of(const char* option) {
  std::array<char, PETSC_MAX_PATH_LEN> file{};
  PetscCallAbort(PETSC_COMM_WORLD, PetscOptionsGetString(nullptr, nullptr, option, file.data(),
                                                         file.size(), nullptr));
  return file.data();
}

// As many vectors as asked for, laid out like the rows of A. None if the option is not given.
PetscErrorCode load_vectors(const char* option, Mat a, int count, std::vector<Vec>& vectors) {
  const std::string file = file_of(option);
  if (file.empty()) return ok;
  PetscViewer viewer = nullptr;
  PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, file.c_str(), FILE_MODE_READ, &viewer));
  vectors.resize(count);
  for (Vec& vector : vectors) {
    PetscCall(MatCreateVecs(a, nullptr, &vector));
    PetscCall(VecLoad(vector, viewer));
  }
  return PetscViewerDestroy(&viewer);
}

PetscErrorCode load_matrix(const char* option, PetscInt own_rows, Mat& a) {
  PetscViewer viewer = nullptr;
  PetscCall(
      PetscViewerBinaryOpen(PETSC_COMM_WORLD, file_of(option).c_str(), FILE_MODE_READ, &viewer));
  PetscCall(MatCreate(PETSC_COMM_WORLD, &a));
  if (own_rows != PETSC_DECIDE) {
    PetscCall(MatSetSizes(a, own_rows, own_rows, PETSC_DETERMINE, PETSC_DETERMINE));
  }
  PetscCall(MatLoad(a, viewer));
  return PetscViewerDestroy(&viewer);
}

// Stops at the first decade of the residual at which the true error is small enough, as if the
// loosest sufficient tolerance had been known. Its own time is not counted.
struct Oracle {
  std::vector<Vec> reference;  // the answer, and the weights of its entries' errors
  MatNullSpace null_space = nullptr;
  PetscReal most_error = 0;
  PetscReal first_residual = 0;
  PetscReal tolerance = 1;
  double seconds = 0;

  PetscErrorCode find_error(KSP ksp, PetscReal& error) const {
    Vec x = nullptr;
    PetscCall(VecDuplicate(reference[0], &x));
    PetscCall(KSPBuildSolution(ksp, x, nullptr));
    PetscCall(VecAXPY(x, -1, reference[0]));
    if (null_space != nullptr) PetscCall(MatNullSpaceRemove(null_space, x));
    PetscCall(VecPointwiseMult(x, x, reference[1]));
    PetscCall(VecNorm(x, NORM_INFINITY, &error));
    return VecDestroy(&x);
  }

  static PetscErrorCode test(KSP ksp, PetscInt iteration, PetscReal residual,
                             KSPConvergedReason* reason, void* context) {
    Oracle& oracle = *static_cast<Oracle*>(context);
    *reason = PetscIsInfOrNanReal(residual) ? KSP_DIVERGED_NANORINF : KSP_CONVERGED_ITERATING;
    if (iteration == 0) oracle.first_residual = residual;
    const auto reaches_next_decade = [&] {
      return residual < oracle.tolerance / 10 * oracle.first_residual;
    };
    if (!reaches_next_decade()) return ok;
    while (reaches_next_decade()) oracle.tolerance /= 10;
    const double start = now();
    PetscReal error = std::numeric_limits<PetscReal>::infinity();
    PetscCall(oracle.find_error(ksp, error));
    if (error <= oracle.most_error) *reason = KSP_CONVERGED_RTOL;
    oracle.seconds += now() - start;
    return ok;
  }
};

PetscErrorCode describe(Mat a, MatNullSpace& null_space) {
  PetscBool definite = PETSC_FALSE;
  PetscCall(PetscOptionsHasName(nullptr, nullptr, "-definite", &definite));
  if (definite) {
    PetscCall(MatSetOption(a, MAT_SPD, PETSC_TRUE));
    PetscCall(MatSetOption(a, MAT_SPD_ETERNAL, PETSC_TRUE));
  }
  std::vector<Vec> modes;
  PetscCall(load_vectors("-modes", a, 6, modes));
  if (!modes.empty()) {
    MatNullSpace near = nullptr;
    PetscCall(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_FALSE, 6, modes.data(), &near));
    PetscCall(MatSetNearNullSpace(a, near));
  }
  std::vector<Vec> null_vector;
  PetscCall(load_vectors("-nullspace", a, 1, null_vector));
  if (null_vector.empty()) return ok;
  PetscCall(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_FALSE, 1, null_vector.data(), &null_space));
  return MatSetNullSpace(a, null_space);
}

// This rank's rows at which the vector has the given value.
PetscErrorCode find_rows(Vec vector, PetscScalar value, IS& found) {
  PetscInt first = 0, last = 0;
  const PetscScalar* entries = nullptr;
  std::vector<PetscInt> rows;
  PetscCall(VecGetOwnershipRange(vector, &first, &last));
  PetscCall(VecGetArrayRead(vector, &entries));
  for (PetscInt row = first; row < last; ++row) {
    if (entries[row - first] == value) rows.push_back(row);
  }
  PetscCall(VecRestoreArrayRead(vector, &entries));
  return ISCreateGeneral(PETSC_COMM_WORLD, static_cast<PetscInt>(rows.size()), rows.data(),
                         PETSC_COPY_VALUES, &found);
}

PetscErrorCode split_fields(KSP ksp, Mat a) {
  std::vector<Vec> fields;
  PetscCall(load_vectors("-fields", a, 1, fields));
  if (fields.empty()) return ok;
  PC pc = nullptr;
  IS first = nullptr, second = nullptr;
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(find_rows(fields[0], 0, first));
  PetscCall(find_rows(fields[0], 1, second));
  PetscCall(PCFieldSplitSetIS(pc, "0", first));
  PetscCall(PCFieldSplitSetIS(pc, "1", second));
  if (file_of("-schur").empty()) return ok;
  Mat schur = nullptr;
  PetscInt own_rows = 0;
  PetscCall(ISGetLocalSize(second, &own_rows));
  PetscCall(load_matrix("-schur", own_rows, schur));
  return PCFieldSplitSetSchurPre(pc, PC_FIELDSPLIT_SCHUR_PRE_USER, schur);
}

PetscErrorCode eliminate(Mat a, Vec fixed, Vec b) {
  IS rows = nullptr;
  Vec known = nullptr;
  PetscCall(find_rows(fixed, 1, rows));
  PetscCall(VecDuplicate(b, &known));
  PetscCall(MatGetDiagonal(a, known));
  PetscCall(VecPointwiseDivide(known, b, known));
  return MatZeroRowsColumnsIS(a, rows, 1, known, b);
}

PetscErrorCode take_turn() {
  Mat a = nullptr;
  Vec x = nullptr;
  KSP ksp = nullptr;
  std::vector<Vec> b, fixed;
  Oracle oracle;
  PetscCall(load_matrix("-matrix", PETSC_DECIDE, a));
  PetscCall(describe(a, oracle.null_space));
  PetscCall(load_vectors("-rhs", a, 1, b));
  PetscCall(load_vectors("-fixed", a, 1, fixed));
  PetscCall(load_vectors("-reference", a, 2, oracle.reference));
  PetscCall(PetscOptionsGetReal(nullptr, nullptr, "-most_error", &oracle.most_error, nullptr));
  PetscCall(MatCreateVecs(a, &x, nullptr));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, a, a));
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(split_fields(ksp, a));
  if (!oracle.reference.empty()) {
    PetscCall(KSPSetConvergenceTest(ksp, Oracle::test, &oracle, nullptr));
  }

  const double start = now();
  if (!fixed.empty()) PetscCall(eliminate(a, fixed[0], b.at(0)));
  PetscCall(KSPSolve(ksp, b.at(0), x));
  const double seconds = now() - start - oracle.seconds;

  PetscViewer viewer = nullptr;
  PetscInt iterations = 0;
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, file_of("-answer").c_str(), FILE_MODE_WRITE,
                                  &viewer));
  PetscCall(VecView(x, viewer));
  PetscCall(PetscViewerDestroy(&viewer));
  return PetscPrintf(PETSC_COMM_WORLD,
                     R"({"seconds": %.4f, "iterations": %d, "tolerance": %.0e})"
                     "\n",
                     seconds, static_cast<int>(iterations), oracle.tolerance);
}

}  // namespace

int main(int argc, char** argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  PetscCall(take_turn());
  return PetscFinalize();
}
