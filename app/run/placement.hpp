#pragma once

#include <optional>

#include "app/run/context.hpp"
#include "solvers/ordering/vector_shuffle.hpp"
#include "solvers/strategy.hpp"

// Where an operator's rows are while it works: what `partition` and `reorder` decide.
namespace echelon {

// The way between the vectors of a problem and those of its operator. All but the accessors are
// collective.
struct Placement {
  Distribution distribution;
  Layout home;  // of the problem
  Layout work;  // of the operator
  std::optional<VectorShuffle> shuffle;
  // In the operator's order. The strategy refers to it.
  std::shared_ptr<const HostVectors<double>> near_nullspace;

  bool moves() const { return shuffle || home != work; }

  template <class T>
  HostVectors<T> to_work(const Communicator& comm, const HostVectors<T>& vectors) const {
    return shuffle ? shuffle->forward(comm, vectors) : redistribute(comm, vectors, work);
  }
  template <class T>
  HostVectors<T> to_home(const Communicator& comm, const HostVectors<T>& vectors) const {
    return shuffle ? shuffle->backward(comm, vectors) : redistribute(comm, vectors, home);
  }
  // The error, with the row that it names counted as the input counts it.
  Error in_input_order(const Communicator& comm, const Error& error) const;
  // Adds a note if a later one has named a row by its new number. Not collective.
  void explain_rows_in_notes(Log& log, int named_before) const;
};

// Whether `reorder` and `partition: graph` apply to a step.
inline bool may_renumber(const Step& step, bool square) {
  return square && step.operation != Operation::trisolve;
}

// What a step will do with its operator.
struct Workload {
  const Step& step;
  std::optional<Triangle> side;  // for trisolve
  int columns;
  std::shared_ptr<const HostVectors<double>> near_nullspace;  // may be null
};

// Puts the matrix where the case wants it, in place of the old one, and `unrounded` likewise unless
// it is null. For a solve it returns the strategy, on which `partition: auto` depends. Collective.
template <class T>
std::optional<Strategy> place(const RunContext& run, const Workload& workload,
                              MatrixPointer<T>& matrix, MatrixPointer<Wide<T>>& unrounded,
                              Placement& placement);

}  // namespace echelon
