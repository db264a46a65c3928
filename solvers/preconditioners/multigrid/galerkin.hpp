#pragma once

#include <optional>

#include "solvers/preconditioners/multigrid/row_sums.hpp"

namespace echelon::multigrid {

// R A P, or nothing if a sample of its rows shows that it would have over `most_nonzeros`. The
// columns of R A are listed in `reached`, unless that is null. Collective.
std::optional<Matrix> galerkin_product(const Communicator& comm, const Matrix& r, const Matrix& a,
                                       const Matrix& p, Offset most_nonzeros,
                                       Pattern* reached = nullptr);

// The same sums for new values of A, in the patterns of an earlier product. False, with its values
// spoilt, if an entry has appeared outside its pattern. Collective.
bool refill_galerkin_product(const Communicator& comm, const Matrix& r, const Matrix& a,
                             const Matrix& p, const Pattern& reached, Matrix& product);

}  // namespace echelon::multigrid
