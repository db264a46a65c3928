#pragma once

#include <vector>

#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/preconditioners/multigrid/couplings.hpp"

namespace echelon::multigrid {

// What a smoother scales its residuals by: D^-1, or a matrix in its place.
template <class T>
struct SmootherInverse {
  std::span<const T> diagonal;
  const T* diagonal_on_device;
  Operator<T>* matrix = nullptr;
};

// A little over the largest eigenvalue of that inverse times A, for a symmetric definite A, and at
// most `ceiling`. Collective.
template <class T>
double eigenvalue_estimate(Device& device, Operator<T>& a, const Layout& layout, int columns,
                           SmootherInverse<T> inverse, double ceiling);

// The weights of the Jacobi steps that together are a Chebyshev smoother for eigenvalues up to
// `highest`.
std::vector<double> chebyshev_weights(double highest, int steps);

}  // namespace echelon::multigrid
