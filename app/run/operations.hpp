#pragma once

#include "app/run/context.hpp"
#include "app/run/inputs/problem.hpp"
#include "app/run/output/report.hpp"
#include "app/run/placement.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/solver.hpp"

namespace echelon {

// An operation that is ready to run on a fixed number of vectors. It starts empty.
template <class T>
struct Setup {
  std::optional<OperatorShape> frame;  // there once the rest is
  Placement placement;
  std::unique_ptr<Operator<T>> op;  // for spmv and trisolve
  MatrixPointer<T> matrix;
  MatrixPointer<Wide<T>> unrounded;  // for a solve in single precision
  std::unique_ptr<Solver<T>> solver;
};

// Fills the set-up if it is empty, runs the repeats in the scalar type T, and returns the result or
// a solve's best iterate. `watch` has run since set-up began. On the way it lets go of all of the
// problem that validation does not need. Collective.
template <class T>
HostVectors<T> run_operation(const RunContext& run, const Step& step, Problem<Wide<T>>& problem,
                             Setup<T>& setup, Stopwatch& watch, StepReport& report);

}  // namespace echelon
