// A PETSc program that knows nothing of Echelon, for petsc_plugin.py:
//   petsc_benchmark -file FILE [-steps N] -entrants a,b -rounds N -a_ksp_type ... -b_pc_type ...
// The file holds A and b. With -steps it holds K, the lumped mass m and u, for linearly implicit
// steps of the Allen-Cahn equation: (K + m (1/dt + 3 u^2 - 1)) du = m (u - u^3) - K u.
// Each entrant is an options prefix. They take turns, and a line of JSON tells of each turn.

#include <petscksp.h>

#include <algorithm>
#include <ctime>
#include <sstream>
#include <string>

namespace {

constexpr PetscErrorCode ok{};

struct Input {
  Mat matrix = nullptr;
  Vec vector = nullptr;  // b, or the mass
  Vec state = nullptr;
  PetscInt steps = 0;
};

struct Turn {
  double seconds = 0;  // in KSPSolve, which sets up too, and KSPDestroy
  PetscInt iterations = 0;
  PetscReal residual = 0;  // the largest |b - A x| / |b|
  PetscReal answer = 0;    // the norm of the last x, or u
};

template <class Work>
PetscErrorCode timed(Turn& turn, Work work) {
  PetscBool on_processor = PETSC_FALSE;
  PetscCall(PetscOptionsHasName(nullptr, nullptr, "-processor_time", &on_processor));
  const auto now = [on_processor] {
    return on_processor ? static_cast<double>(std::clock()) / CLOCKS_PER_SEC : MPI_Wtime();
  };
  PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
  const double start = now();
  PetscCall(work());
  PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
  turn.seconds += now() - start;
  return ok;
}

PetscErrorCode solve(KSP ksp, Mat a, Vec b, Vec x, Turn& turn) {
  PetscCall(KSPSetOperators(ksp, a, a));
  PetscCall(timed(turn, [&] { return KSPSolve(ksp, b, x); }));
  Vec r = nullptr;
  PetscInt iterations = 0;
  PetscReal residual = 0;
  PetscReal size = 0;
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  PetscCall(VecDuplicate(b, &r));
  PetscCall(MatResidual(a, b, x, r));
  PetscCall(VecNorm(r, NORM_2, &residual));
  PetscCall(VecNorm(b, NORM_2, &size));
  turn.iterations += iterations;
  turn.residual = std::max(turn.residual, residual / size);
  return VecDestroy(&r);
}

PetscErrorCode take_steps(KSP ksp, const Input& input, Vec u, Turn& turn) {
  constexpr double dt = 0.25;
  Mat jacobian = nullptr;
  Vec b = nullptr, work = nullptr, du = nullptr;
  PetscCall(MatDuplicate(input.matrix, MAT_DO_NOT_COPY_VALUES, &jacobian));
  for (Vec* v : {&b, &work, &du}) PetscCall(VecDuplicate(u, v));
  PetscCall(VecCopy(input.state, u));
  for (PetscInt step = 0; step < input.steps; ++step) {
    PetscCall(VecPointwiseMult(work, u, u));
    PetscCall(VecPointwiseMult(b, work, u));
    PetscCall(VecAYPX(b, -1, u));
    PetscCall(VecPointwiseMult(b, b, input.vector));
    PetscCall(MatMult(input.matrix, u, du));
    PetscCall(VecAXPY(b, -1, du));

    PetscCall(VecScale(work, 3));
    PetscCall(VecShift(work, 1 / dt - 1));
    PetscCall(VecPointwiseMult(work, work, input.vector));
    PetscCall(MatCopy(input.matrix, jacobian, SAME_NONZERO_PATTERN));
    PetscCall(MatDiagonalSet(jacobian, work, ADD_VALUES));

    PetscCall(solve(ksp, jacobian, b, du, turn));
    PetscCall(VecAXPY(u, 1, du));
  }
  for (Vec* v : {&b, &work, &du}) PetscCall(VecDestroy(v));
  return MatDestroy(&jacobian);
}

PetscErrorCode take_turn(const Input& input, const std::string& entrant) {
  KSP ksp = nullptr;
  Vec x = nullptr;
  Turn turn;
  PetscCall(VecDuplicate(input.vector, &x));
  PetscCall(VecSet(x, 0));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOptionsPrefix(ksp, (entrant + "_").c_str()));
  PetscCall(KSPSetErrorIfNotConverged(ksp, PETSC_TRUE));
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(input.steps > 0 ? take_steps(ksp, input, x, turn)
                            : solve(ksp, input.matrix, input.vector, x, turn));
  PetscCall(timed(turn, [&] { return KSPDestroy(&ksp); }));
  PetscCall(VecNorm(x, NORM_2, &turn.answer));
  PetscCall(VecDestroy(&x));
  return PetscPrintf(PETSC_COMM_WORLD,
                     R"({"entrant": "%s", "seconds": %.4f, "iterations": %d, "residual": %.3e, )"
                     R"("answer": %.12e})"
                     "\n",
                     entrant.c_str(), turn.seconds, static_cast<int>(turn.iterations),
                     turn.residual, turn.answer);
}

PetscErrorCode load(Input& input) {
  char file[PETSC_MAX_PATH_LEN] = "";
  PetscViewer viewer = nullptr;
  PetscCall(PetscOptionsGetString(nullptr, nullptr, "-file", file, sizeof file, nullptr));
  PetscCall(PetscOptionsGetInt(nullptr, nullptr, "-steps", &input.steps, nullptr));
  PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, file, FILE_MODE_READ, &viewer));
  PetscCall(MatCreate(PETSC_COMM_WORLD, &input.matrix));
  PetscCall(MatSetFromOptions(input.matrix));
  PetscCall(MatLoad(input.matrix, viewer));
  PetscCall(MatCreateVecs(input.matrix, &input.state, &input.vector));
  PetscCall(VecLoad(input.vector, viewer));
  if (input.steps > 0) PetscCall(VecLoad(input.state, viewer));
  return PetscViewerDestroy(&viewer);
}

}  // namespace

int main(int argc, char** argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  Input input;
  PetscInt rounds = 1;
  char entrants[1024] = "";
  PetscCall(load(input));
  PetscCall(PetscOptionsGetInt(nullptr, nullptr, "-rounds", &rounds, nullptr));
  PetscCall(
      PetscOptionsGetString(nullptr, nullptr, "-entrants", entrants, sizeof entrants, nullptr));
  for (PetscInt round = 0; round < rounds; ++round) {
    std::istringstream names(entrants);
    for (std::string name; std::getline(names, name, ',');) PetscCall(take_turn(input, name));
  }
  PetscCall(MatDestroy(&input.matrix));
  PetscCall(VecDestroy(&input.vector));
  PetscCall(VecDestroy(&input.state));
  return PetscFinalize();
}
