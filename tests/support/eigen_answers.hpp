#pragma once

#include <array>

#include "tests/support/problems.hpp"

// Expected values from Eigen, in complex double precision.
namespace echelon::testing {

WholeVector eigen_product(const WholeMatrix& a, const WholeVector& x);
WholeVector eigen_adjoint_product(const WholeMatrix& a, const WholeVector& x);
WholeVector eigen_triangular_solve(const WholeMatrix& a, Triangle side, const WholeVector& b);

// The positive, negative and zero eigenvalues of a small Hermitian matrix that is not nearly
// singular.
std::array<std::int64_t, 3> eigen_inertia(const WholeMatrix& a);

// |found - expected| / |expected| in the 2-norm, or |found| when 0 is expected.
double relative_difference(const WholeVector& found, const WholeVector& expected);

}  // namespace echelon::testing
