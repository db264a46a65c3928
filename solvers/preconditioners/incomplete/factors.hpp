#pragma once

#include <functional>
#include <memory>

#include "base/log.hpp"
#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_matrix.hpp"

// The preconditioners that are two triangular solves, one to a file. Each is that of the whole
// matrix it is given. All are collective, and a zero pivot is a numerical error.
namespace echelon {

template <class T>
struct FactorTask {
  Device& device;
  const HostMatrix<T>& matrix;  // already reordered and scaled
  const PreconditionerOptions& options;
  int columns;
  Log& log;
  // A row's number as the user knows it, for messages. Collective.
  std::function<GlobalIndex(GlobalIndex)> original_row;
};

// Incomplete Cholesky with no fill, from the lower triangle. After a bad pivot it starts again with
// a larger diagonal, and says so. Of a matrix with a negative diagonal it factors the negative.
template <class T>
std::unique_ptr<Operator<T>> make_ic0(const FactorTask<T>& task);

// Incomplete LU on the matrix's own pattern.
template <class T>
std::unique_ptr<Operator<T>> make_ilu0(const FactorTask<T>& task);

// Incomplete LU with fill: by level for iluk, and by size for ilut.
template <class T>
std::unique_ptr<Operator<T>> make_ilu_with_fill(const FactorTask<T>& task);

// Symmetric Gauss-Seidel: (D + L) D^-1 (D + U).
template <class T>
std::unique_ptr<Operator<T>> make_sgs(const FactorTask<T>& task);

// The solve with both factors. L's diagonal is taken as ones.
template <class T>
std::unique_ptr<Operator<T>> solve_with_lu(const FactorTask<T>& task, HostMatrix<T> lower,
                                           HostMatrix<T> upper);

// `row` counts as the user does.
Error zero_pivot(PreconditionerKind kind, GlobalIndex row);

template <class T>
bool is_usable_pivot(T pivot) {
  return is_finite(pivot) && is_finite(reciprocal(pivot));
}

}  // namespace echelon
