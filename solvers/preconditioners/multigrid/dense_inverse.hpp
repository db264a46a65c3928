#pragma once

#include "solvers/preconditioners/multigrid/row_sums.hpp"

namespace echelon::multigrid {

// The inverse of a small matrix that one rank holds whole. Where the matrix is singular, it is the
// inverse of a nearby one, which stays definite if the matrix is semi-definite. A row with no
// diagonal entry gets zeros.
Matrix dense_inverse(const Matrix& a);

}  // namespace echelon::multigrid
