// A PETSc program that knows nothing of Echelon. It makes a system on a grid, carries out the
// actions of -do, and prints a line of JSON for each solve, with the error against a known answer.

#include <petscksp.h>

#include <cmath>
#include <limits>
#include <sstream>
#include <string>

namespace {

constexpr PetscErrorCode ok{};

bool flag(const char* name) {
  PetscBool given = PETSC_FALSE;
  PetscCallAbort(PETSC_COMM_WORLD, PetscOptionsHasName(nullptr, nullptr, name, &given));
  return given;
}

std::string word(const char* name, const char* fallback) {
  char text[1024];
  PetscBool given = PETSC_FALSE;
  PetscCallAbort(PETSC_COMM_WORLD,
                 PetscOptionsGetString(nullptr, nullptr, name, text, sizeof text, &given));
  return given ? text : fallback;
}

PetscErrorCode assemble(Mat a) {
  PetscCall(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY));
  return MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY);
}

struct Grid {
  PetscInt n = std::stoi(word("-n", "48"));
  bool truss = flag("-truss");        // bars in a plane, and otherwise diffusion
  bool floating = flag("-floating");  // nothing holds it, so the matrix is singular
  double wind = std::stod(word("-wind", "0"));
  double anchor = std::stod(word("-anchor", "1"));  // how firmly the left edge is held
  PetscInt unknowns = truss ? 2 : 1;

  PetscErrorCode add_node(Mat a, PetscInt node) const {
    const PetscInt x = node % n;
    const PetscInt y = node / n;
    for (PetscInt k = 0; k < 9; ++k) {
      const PetscInt d[] = {k % 3 - 1, k / 3 - 1};
      if (k == 4 || x + d[0] < 0 || x + d[0] == n || y + d[1] < 0 || y + d[1] == n) continue;
      if (!truss && d[0] != 0 && d[1] != 0) continue;
      const PetscInt neighbour = node + d[0] + n * d[1];
      const double stiffness = 1 + 0.25 * ((node + neighbour) % 3) + (d[0] < 0 ? wind : 0);
      for (PetscInt i = 0; i < unknowns; ++i) {
        for (PetscInt j = 0; j < unknowns; ++j) {
          const double entry = truss ? stiffness * d[i] * d[j] : stiffness;
          PetscCall(MatSetValue(a, node * unknowns + i, node * unknowns + j, entry, ADD_VALUES));
          PetscCall(
              MatSetValue(a, node * unknowns + i, neighbour * unknowns + j, -entry, ADD_VALUES));
        }
      }
    }
    PetscScalar hold = x == 0 && !floating ? anchor : 0;
#ifdef PETSC_USE_COMPLEX
    hold *= 1 + wind * PETSC_i;
#endif
    for (PetscInt row = node * unknowns; row < (node + 1) * unknowns; ++row) {
      PetscCall(MatSetValue(a, row, row, hold, ADD_VALUES));
    }
    return ok;
  }

  // The ranks' shares are uneven, and the second of three has none.
  PetscErrorCode make_matrix(Mat& a) const {
    int rank = 0;
    int ranks = 0;
    PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
    PetscCallMPI(MPI_Comm_size(PETSC_COMM_WORLD, &ranks));
    const auto start = [&](int r) { return r == 0 ? 0 : r == ranks ? n * n : n * n / 3 + 5; };
    const PetscInt rows = (start(rank + 1) - start(rank)) * unknowns;
    PetscCall(MatCreate(PETSC_COMM_WORLD, &a));
    PetscCall(MatSetSizes(a, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE));
    PetscCall(MatSetBlockSize(a, unknowns));
    PetscCall(MatSetType(a, MATAIJ));
    PetscCall(MatSeqAIJSetPreallocation(a, 18, nullptr));
    PetscCall(MatMPIAIJSetPreallocation(a, 18, nullptr, 18, nullptr));
    PetscCall(MatSetOption(a, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
    for (PetscInt node = start(rank); node < start(rank + 1); ++node) PetscCall(add_node(a, node));
    return assemble(a);
  }

  PetscErrorCode make_modes(Mat a, MatNullSpace& modes) const {
    if (!truss) return MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, &modes);
    Vec places = nullptr;
    PetscCall(MatCreateVecs(a, &places, nullptr));
    PetscCall(set_entries(places, [&](PetscInt i) { return i % 2 == 0 ? i / 2 % n : i / 2 / n; }));
    PetscCall(MatNullSpaceCreateRigidBody(places, &modes));
    return VecDestroy(&places);
  }

  template <class Entry>
  static PetscErrorCode set_entries(Vec v, Entry entry) {
    PetscInt first = 0;
    PetscInt end = 0;
    PetscScalar* values = nullptr;
    PetscCall(VecGetOwnershipRange(v, &first, &end));
    PetscCall(VecGetArray(v, &values));
    for (PetscInt i = first; i < end; ++i) values[i - first] = static_cast<PetscReal>(entry(i));
    return VecRestoreArray(v, &values);
  }
};

// The even and the odd unknowns are its two fields.
PetscErrorCode make_nest(Mat aij, Mat& nest) {
  PetscInt first = 0;
  PetscInt end = 0;
  IS fields[2];
  Mat parts[4];
  PetscCall(MatGetOwnershipRange(aij, &first, &end));
  for (int f = 0; f < 2; ++f) {
    const PetscInt start = first + (first + f) % 2;
    PetscCall(ISCreateStride(PETSC_COMM_WORLD, (end - start + 1) / 2, start, 2, &fields[f]));
  }
  for (int k = 0; k < 4; ++k) {
    PetscCall(MatCreateSubMatrix(aij, fields[k / 2], fields[k % 2], MAT_INITIAL_MATRIX, &parts[k]));
  }
  PetscCall(MatCreateNest(PETSC_COMM_WORLD, 2, fields, 2, fields, parts, &nest));
  for (Mat& part : parts) PetscCall(MatDestroy(&part));
  for (IS& field : fields) PetscCall(ISDestroy(&field));
  return ok;
}

PetscErrorCode shell_product(Mat shell, Vec x, Vec y) {
  Mat aij = nullptr;
  PetscCall(MatShellGetContext(shell, static_cast<void*>(&aij)));
  return MatMult(aij, x, y);
}

class Client {
 public:
  PetscErrorCode run() {
    PetscCall(grid_.make_matrix(aij_));
    PetscCall(store());
    if (flag("-other_matrix")) PetscCall(MatDuplicate(aij_, MAT_COPY_VALUES, &other_));
    if (other_ != nullptr) PetscCall(MatShift(other_, std::stod(word("-other_matrix", "0"))));
    PetscCall(give_modes());
    PetscCall(MatCreateVecs(aij_, &x_, &b_));
    PetscCall(VecDuplicate(x_, &answer_));
    PetscCall(VecDuplicate(x_, &r_));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp_));
    if (flag("-prefix")) PetscCall(KSPSetOptionsPrefix(ksp_, word("-prefix", "").c_str()));
    PetscCall(give_operators());
    PetscCall(KSPSetFromOptions(ksp_));

    std::istringstream actions(word("-do", "solve"));
    for (std::string action; std::getline(actions, action, ',');) PetscCall(act(action));

    PetscCall(KSPDestroy(&ksp_));
    for (Vec* v : {&x_, &b_, &answer_, &r_}) PetscCall(VecDestroy(v));
    for (Mat* m : {&a_, &aij_, &other_}) PetscCall(MatDestroy(m));
    return ok;
  }

 private:
  PetscErrorCode store() {
    if (storage_ == "aij") return PetscObjectReference(reinterpret_cast<PetscObject>(a_ = aij_));
    if (storage_ == "nest") return make_nest(aij_, a_);
    if (storage_ == "sbaij") PetscCall(MatSetOption(aij_, MAT_SYMMETRIC, PETSC_TRUE));
    if (storage_ != "shell") return MatConvert(aij_, storage_.c_str(), MAT_INITIAL_MATRIX, &a_);
    PetscInt rows = 0;
    PetscCall(MatGetLocalSize(aij_, &rows, nullptr));
    PetscCall(
        MatCreateShell(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, aij_, &a_));
    return MatShellSetOperation(a_, MATOP_MULT, reinterpret_cast<void (*)()>(shell_product));
  }

  PetscErrorCode give_operators() {
    return KSPSetOperators(ksp_, a_, other_ != nullptr ? other_ : a_);
  }

  PetscErrorCode give_modes() {
    if (!grid_.floating && !flag("-modes")) return ok;
    MatNullSpace modes = nullptr;
    PetscCall(grid_.make_modes(aij_, modes));
    if (grid_.floating) PetscCall(MatSetNullSpace(a_, modes));
    if (flag("-modes")) PetscCall(MatSetNearNullSpace(a_, modes));
    return MatNullSpaceDestroy(&modes);
  }

  enum class Twist { none, guess, not_finite, inconsistent };

  PetscErrorCode act(const std::string& action) {
    if (action == "solve" || action == "transpose")
      return solve(action == "transpose", Twist::none);
    if (action == "guess") return solve(false, Twist::guess);
    if (action == "nan_rhs") return solve(false, Twist::not_finite);
    if (action == "inconsistent") return solve(false, Twist::inconsistent);
    if (action == "reuse") return KSPSetReusePreconditioner(ksp_, PETSC_TRUE);
    if (action == "renew") return KSPSetReusePreconditioner(ksp_, PETSC_FALSE);
    if (action == "tighten") return KSPSetTolerances(ksp_, 1e-13, 1e-50, 1e5, 10000);
    if (action == "view") return KSPView(ksp_, PETSC_VIEWER_STDOUT_WORLD);
    if (action == "sneak") return double_values_unseen();
    PetscCall(change(action));
    return give_operators();
  }

  PetscErrorCode change(const std::string& action) {
    if (action == "assemble") return assemble(a_);
    if (action == "modes") return give_modes();
    if (action == "reset") return KSPReset(ksp_);
    if (action == "scale") return MatScale(a_, 3);
    if (action == "shift_other") return MatShift(other_, 0.01);
    if (action == "shift") {
      Mat part = a_;
      if (storage_ == "nest") PetscCall(MatNestGetSubMat(a_, 0, 0, &part));
      return MatShift(part, 0.01);
    }
    if (action == "copy") {
      PetscCall(MatDestroy(&a_));
      return MatDuplicate(aij_, MAT_COPY_VALUES, &a_);
    }
    if (action == "link") {
      const PetscInt ends[] = {0, grid_.n * grid_.n * grid_.unknowns - 1};
      const PetscScalar bar[] = {1, -1, -1, 1};
      PetscCall(MatSetValues(a_, 2, ends, 2, ends, bar, ADD_VALUES));
      return assemble(a_);
    }
    PetscCheck(action == "spoil" || action == "mend", PETSC_COMM_WORLD, PETSC_ERR_ARG_WRONG,
               "no action %s", action.c_str());
    const PetscReal corner = action == "mend" ? 10 : std::numeric_limits<PetscReal>::infinity();
    PetscCall(MatSetValue(a_, 0, 0, corner, INSERT_VALUES));
    return assemble(a_);
  }

  // As a program does that owns the arrays of its matrix. For one rank.
  PetscErrorCode double_values_unseen() {
    MatInfo info;
    const PetscScalar* values = nullptr;
    PetscCall(MatGetInfo(a_, MAT_LOCAL, &info));
    PetscCall(MatSeqAIJGetArrayRead(a_, &values));
    for (PetscInt k = 0; k < info.nz_used; ++k) const_cast<PetscScalar*>(values)[k] *= 2;
    return MatSeqAIJRestoreArrayRead(a_, &values);
  }

  PetscErrorCode solve(bool transpose, Twist twist) {
    const auto multiply = transpose ? MatMultTranspose : MatMult;
    MatNullSpace null_space = nullptr;
    // With so few digits, b is exact, and the same on any number of ranks.
    const auto entry = [](PetscInt i) { return 2 + std::round(64 * std::sin(0.37 * i)) / 64; };
    PetscCall(Grid::set_entries(answer_, entry));
    PetscCall(MatGetNullSpace(a_, &null_space));
    if (null_space != nullptr) PetscCall(MatNullSpaceRemove(null_space, answer_));
    PetscCall(multiply(a_, answer_, b_));
    if (twist == Twist::not_finite) PetscCall(Grid::set_entries(b_, [](PetscInt) { return NAN; }));
    if (twist == Twist::inconsistent) PetscCall(VecShift(b_, 0.01));
    PetscCall(VecCopy(answer_, x_));
    PetscCall(VecScale(x_, twist == Twist::guess ? 1 + 1e-7 : -5));
    PetscCall(KSPSetInitialGuessNonzero(ksp_, twist == Twist::guess ? PETSC_TRUE : PETSC_FALSE));

    PetscCall((transpose ? KSPSolveTranspose : KSPSolve)(ksp_, b_, x_));

    KSPConvergedReason reason{};
    PetscInt iterations = 0;
    PetscReal told = 0, residual = 0, rhs = 0, error = 0, size = 0;
    PetscCall(KSPGetConvergedReason(ksp_, &reason));
    PetscCall(KSPGetIterationNumber(ksp_, &iterations));
    PetscCall(KSPGetResidualNorm(ksp_, &told));
    PetscCall(multiply(a_, x_, r_));
    PetscCall(VecAXPY(r_, -1, b_));
    PetscCall(VecNorm(r_, NORM_2, &residual));
    PetscCall(VecNorm(b_, NORM_2, &rhs));
    PetscCall(VecWAXPY(r_, -1, answer_, x_));
    PetscCall(VecNorm(r_, NORM_2, &error));
    PetscCall(VecNorm(answer_, NORM_2, &size));
    // As text, since JSON has no NaN.
    return PetscPrintf(PETSC_COMM_WORLD,
                       R"({"reason": "%s", "iterations": %d, "error": "%.6e", "rhs": "%.6e", )"
                       R"("residual": "%.6e", "told_residual": "%.6e"})"
                       "\n",
                       KSPConvergedReasons[reason], static_cast<int>(iterations), error / size, rhs,
                       residual, told);
  }

  Grid grid_;
  std::string storage_ = word("-storage", "aij");
  Mat aij_ = nullptr, a_ = nullptr, other_ = nullptr;
  Vec x_ = nullptr, b_ = nullptr, answer_ = nullptr, r_ = nullptr;
  KSP ksp_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  PetscCall(Client().run());
  return PetscFinalize();
}
