#pragma once

#include <optional>

#include "solvers/preconditioners/multigrid/row_sums.hpp"

namespace echelon::multigrid {

// R A P, or nothing if a sample of its rows shows that it would have over `most_nonzeros`.
// Collective.
std::optional<Matrix> galerkin_product(const Communicator& comm, const Matrix& r, const Matrix& a,
                                       const Matrix& p, Offset most_nonzeros);

}  // namespace echelon::multigrid
