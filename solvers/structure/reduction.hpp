#pragma once

#include <memory>
#include <optional>
#include <string>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// The same on every rank.
struct ReductionFacts {
  GlobalIndex identity_rows = 0;
  GlobalIndex penalty_rows = 0;
  GlobalIndex turned_positive = 0;  // fixed rows, less those that were turned negative
  std::uint64_t pattern = 0;        // a hash of the fixed rows' numbers
  bool scales_rows = false;

  // Otherwise the reduced matrix lacks the small couplings of the penalty rows.
  bool is_exact() const { return penalty_rows == 0; }
};

// A matrix A as the equations that it stands for: E A, in which the fixed rows are decoupled and of
// ordinary size, and the others are scaled to symmetry. If M is near its inverse, M E is near A's.
template <class T>
struct Reduction {
  ReductionFacts facts;
  HostMatrix<T> matrix;
  HostMatrix<T> row_operations;  // E
  HostArray<T> fixed_inverse;    // the reciprocal of A's diagonal in the fixed rows, and else 0
};

template <class T>
using ReductionPointer = std::shared_ptr<const Reduction<T>>;

template <class T>
struct Reduced {
  // Null unless it makes the matrix symmetric, gives its diagonal one sign, or removes a penalty.
  ReductionPointer<T> reduction;
  // Of its matrix, or without one of the given matrix, if that was tested on the way.
  std::optional<bool> nearly_hermitian;
};

// Collective.
template <class T>
Reduced<T> reduce(const Communicator& comm, const HostMatrix<T>& matrix, bool may_scale_rows);

// What was seen, for the log.
std::string describe(const ReductionFacts& facts);

}  // namespace echelon
