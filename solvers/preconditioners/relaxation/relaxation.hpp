#pragma once

#include "solvers/preconditioners/common/task.hpp"

// Preconditioners made of the diagonal and products. All are collective.
namespace echelon {

// Division by the diagonal.
template <class T>
std::unique_ptr<Preconditioner<T>> make_jacobi(const PreconditionerTask<T>& task);

// A Chebyshev polynomial in D^-1 A, for a matrix whose eigenvalues are near the real axis and of
// the diagonal's sign.
template <class T>
std::unique_ptr<Preconditioner<T>> make_chebyshev(const PreconditionerTask<T>& task);

// The reciprocals of this rank's diagonal entries.
template <class T>
HostArray<T> inverse_diagonal(const PreconditionerTask<T>& task);

}  // namespace echelon
