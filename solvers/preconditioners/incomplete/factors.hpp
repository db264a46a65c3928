#pragma once

#include "solvers/preconditioners/common/task.hpp"

// The preconditioners that are two triangular solves, one to a file. Each is that of the whole
// matrix it is given, which is already reordered and scaled. All are collective, and a zero pivot
// is a numerical error.
namespace echelon {

// Incomplete Cholesky with no fill, from the lower triangle. After a bad pivot it starts again with
// a larger diagonal, and says so. Of a matrix with a negative diagonal it factors the negative.
template <class T>
std::unique_ptr<Preconditioner<T>> make_ic0(const PreconditionerTask<T>& task);

// Incomplete LU on the matrix's own pattern.
template <class T>
std::unique_ptr<Preconditioner<T>> make_ilu0(const PreconditionerTask<T>& task);

// Incomplete LU with fill: by level for iluk, and by size for ilut.
template <class T>
std::unique_ptr<Preconditioner<T>> make_ilu_with_fill(const PreconditionerTask<T>& task);

// Symmetric Gauss-Seidel: (D + L) D^-1 (D + U).
template <class T>
std::unique_ptr<Preconditioner<T>> make_sgs(const PreconditionerTask<T>& task);

// L's diagonal is taken as ones.
template <class T>
struct LuFactors {
  HostMatrix<T> lower;
  HostMatrix<T> upper;
};
template <class T>
using Factorise = std::function<LuFactors<T>(const PreconditionerTask<T>&)>;

// The solve with both factors. Where their pattern follows from the matrix's alone, `again` makes
// them for an update, which keeps the solves' schedules and formats.
template <class T>
std::unique_ptr<Preconditioner<T>> solve_with_lu(const PreconditionerTask<T>& task,
                                                 LuFactors<T> factors, Factorise<T> again = {});

// `row` counts as the user does.
Error zero_pivot(PreconditionerKind kind, GlobalIndex row);

template <class T>
bool is_usable_pivot(T pivot) {
  return is_finite(pivot) && is_finite(reciprocal(pivot));
}

}  // namespace echelon
