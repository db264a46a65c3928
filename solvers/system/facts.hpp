#pragma once

#include <functional>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

// In single precision, errors are measured against the system as it was before it was rounded,
// where the caller still has that.
namespace echelon {

// What a caller may know beyond the matrix. All have its layout, and the matrices must last until
// the solver's next update or its end.
template <class T>
struct SystemFacts {
  const HostMatrix<Wide<T>>* unrounded = nullptr;
  const HostVectors<Wide<T>>* null_vectors = nullptr;  // for NullSpaceKind::given
  // What the preconditioner is built from, in any pattern. Null for the system's own matrix.
  const HostMatrix<T>* preconditioner_matrix = nullptr;
  // Keeps the analysis that updates reuse. Without it, the first update is a fresh set-up.
  bool expects_updates = false;
  // Hears the part of a direct factorisation that this rank has done. It must outlive the solver.
  const std::function<void(double)>* show_factoring = nullptr;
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
