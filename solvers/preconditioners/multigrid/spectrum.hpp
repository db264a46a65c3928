#pragma once

#include <vector>

#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/preconditioners/multigrid/couplings.hpp"

namespace echelon::multigrid {

// A little over the largest eigenvalue of D^-1 A, for a symmetric definite A, and at most
// eigenvalue_ceiling. `inverse` is D^-1, on the host and in back-end memory. Collective.
template <class T>
double eigenvalue_estimate(Device& device, Operator<T>& a, const Layout& layout, int columns,
                           std::span<const T> inverse, const T* device_inverse);

// The weights of the Jacobi steps that together are a Chebyshev smoother for eigenvalues up to
// `highest`.
std::vector<double> chebyshev_weights(double highest, int steps);

}  // namespace echelon::multigrid
