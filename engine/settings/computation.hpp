#pragma once

#include <optional>

#include "solvers/settings/backend_options.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/transpose.hpp"
#include "solvers/sparse/triangle.hpp"

// What the engine is asked to do, and how: a case without its files.
namespace echelon {

enum class Operation { spmv, trisolve, solve };

// What is done with a matrix.
struct Computation {
  Operation operation = Operation::spmv;
  TriangleOptions triangle;  // of the matrix as stored, before any transposing
  Transpose transpose = Transpose::no;
  SolverOptions solver;
};

enum class Precision { binary64, binary32 };
enum class Partition { automatic, rows, wavefront, graph };
enum class Reorder { automatic, none, rcm, cells };

struct ValidationOptions {
  bool enabled = true;
  std::optional<bool> direct;       // decided by the size when absent
  std::optional<double> tolerance;  // on the backward error, in place of the default tests
};

// What holds for all the steps of a case.
struct EngineOptions {
  Precision precision = Precision::binary64;
  BackendOptions backend;
  Partition partition = Partition::automatic;
  Reorder reorder = Reorder::automatic;
  std::optional<int> threads;  // of each rank; its share of the cores when absent
  ValidationOptions validation;
};

}  // namespace echelon
