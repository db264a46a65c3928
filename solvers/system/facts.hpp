#pragma once

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

// In single precision, errors are measured against the system as it was before it was rounded,
// where the caller still has that.
namespace echelon {

// What a caller may know beyond the matrix. Both have its layout, and the first must outlive the
// solver.
template <class T>
struct SystemFacts {
  const HostMatrix<Wide<T>>* unrounded = nullptr;
  const HostVectors<Wide<T>>* null_vectors = nullptr;  // for NullSpaceKind::given
};

template <class T>
struct RightHandSides {
  // NOLINTNEXTLINE(google-explicit-constructor): most callers have only the one
  RightHandSides(const HostVectors<T>& rounded, const HostVectors<Wide<T>>* before = nullptr)
      : values(rounded), unrounded(before) {}

  const HostVectors<T>& values;
  const HostVectors<Wide<T>>* unrounded;
};

}  // namespace echelon
