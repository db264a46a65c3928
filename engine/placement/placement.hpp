#pragma once

#include <optional>

#include "engine/placement/guidance.hpp"
#include "engine/report/step_report.hpp"
#include "engine/settings/context.hpp"
#include "solvers/ordering/vector_shuffle.hpp"
#include "solvers/sparse/shared_matrix.hpp"
#include "solvers/strategy/strategy.hpp"

// Where an operator's rows are while it works: what `partition` and `reorder` decide.
namespace echelon {

// The matrices that travel together. All but the first may be null.
template <class T>
struct PlacedMatrices {
  MatrixPointer<T> system;
  MatrixPointer<Wide<T>> unrounded;  // for a solve in single precision
  MatrixPointer<T> for_preconditioner;
};

// The way between the vectors of a problem and those of its operator. All but the accessors are
// collective.
struct Placement {
  Distribution distribution;
  Layout home;  // of the problem
  Layout work;  // of the operator
  std::optional<VectorShuffle> shuffle;
  std::optional<Renumbering> renumbering;  // kept only for updates
  // In the operator's order. The strategy refers to it.
  Guidance guidance;

  bool moves() const { return shuffle || home != work; }

  template <class T>
  HostVectors<T> to_work(const Communicator& comm, const HostVectors<T>& vectors) const {
    return shuffle ? shuffle->forward(comm, vectors) : redistribute(comm, vectors, work);
  }
  template <class T>
  HostVectors<T> to_home(const Communicator& comm, const HostVectors<T>& vectors) const {
    return shuffle ? shuffle->backward(comm, vectors) : redistribute(comm, vectors, home);
  }
  // Puts matrices with new values where `placed` are, in their stead.
  template <class T>
  void follow(const Communicator& comm, PlacedMatrices<T> fresh, PlacedMatrices<T>& placed) const;
  // The same for the Schur complement, which is all of the guidance that an update can change.
  void follow(const Communicator& comm, const Guidance& fresh) const;

  // The error, with the row that it names counted as the input counts it.
  Error in_input_order(const Communicator& comm, const Error& error) const;
  // Adds a note if a later one has named a row by its new number. Not collective.
  void explain_rows_in_notes(Log& log, int named_before) const;
};

// Whether `reorder` and `partition: graph` apply.
inline bool may_renumber(const Computation& computation, bool square) {
  return square && computation.operation != Operation::trisolve;
}

// What will be done with an operator.
struct Workload {
  const Computation& computation;
  const Usage& usage;
  std::optional<Triangle> side;  // for trisolve
  Guidance guidance;
};

// Puts the matrices where the options want them, in place of the old ones. For a solve it returns
// the strategy, on which `partition: auto` depends. Collective.
template <class T>
std::optional<Strategy> place(const EngineContext& context, const Workload& workload,
                              PlacedMatrices<T>& matrices, Placement& placement);

}  // namespace echelon
