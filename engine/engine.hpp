#pragma once

#include "engine/placement/placement.hpp"
#include "engine/posed_matrix.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/solver.hpp"

namespace echelon {

// A computation with one matrix, set up in the scalar type T for a fixed number of vectors. A Job
// applies it. All but the accessors are collective, and after a failure it is of no more use.
template <class T>
class Engine {
 public:
  using W = Wide<T>;

  // Takes from `posed` all but `frame` and `as_read`. If the rows of `as_read` only change ranks,
  // it becomes the moved matrix, so that the old copy can go.
  Engine(const EngineContext& context, const Computation& computation, const Usage& usage,
         PosedMatrix<W>& posed);

  // Whether `update` can take a matrix that has the pattern and the layout of the first.
  bool can_follow(const PosedMatrix<W>& posed) const;
  // New values, which may have been written over the old ones. Takes from `posed` likewise.
  void update(PosedMatrix<W>& posed, bool keep_preconditioner);
  // Takes the tolerances and the limit on iterations.
  void set_stopping(const SolverOptions& options);
  // One application of a solve's preconditioner, to vectors in the layout of the frame's rows.
  HostVectors<T> precondition(const HostVectors<W>& vectors);

  const EngineContext& context() const { return context_; }
  const Computation& computation() const { return computation_; }
  int columns() const { return usage_.columns; }
  const OperatorShape& frame() const { return frame_; }
  const Placement& placement() const { return placement_; }
  // Only one of these exists.
  Operator<T>& op() { return *op_; }
  Solver<T>& solver() { return *solver_; }

  // Runs work whose errors and notes may name a row by its place in the operator's order.
  template <class Work>
  void in_input_order(Work work) const {
    const int rows_named = context_.log.rows_named();
    try {
      work();
    } catch (const Error& error) {
      throw placement_.in_input_order(context_.comm, error);
    }
    placement_.explain_rows_in_notes(context_.log, rows_named);
  }

 private:
  void set_up(PosedMatrix<W>& posed);
  PlacedMatrices<T> take_matrices(PosedMatrix<W>& posed) const;
  Guidance take_guidance(PosedMatrix<W>& posed, const PlacedMatrices<T>& matrices) const;
  std::optional<HostVectors<W>> take_null_vectors(PosedMatrix<W>& posed) const;
  SystemFacts<T> facts_with(const std::optional<HostVectors<W>>& null_vectors) const;

  EngineContext context_;
  Computation computation_;
  Usage usage_;
  OperatorShape frame_;
  std::vector<std::string_view> attached_;  // the keys that an update must have too
  Placement placement_;
  PlacedMatrices<T> matrices_;  // only a solver keeps them
  std::unique_ptr<MatrixOperator<T>> op_;
  std::unique_ptr<Solver<T>> solver_;
};

}  // namespace echelon
