#pragma once

#include <algorithm>
#include <complex>
#include <limits>
#include <type_traits>

#include "engine/settings/computation.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// The type that Eigen knows for W, with parts of type R.
template <class W, class R = double>
using EigenScalar = std::conditional_t<is_complex<W>, std::complex<R>, R>;

template <class R = double, class W>
EigenScalar<W, R> to_eigen(W value) {
  if constexpr (is_complex<W>) {
    return {value.re, value.im};
  } else {
    return value;
  }
}

// |value|, for error bounds. A complex number with finite parts can have a modulus that overflows.
inline double size_of(double value) { return std::fabs(value); }
inline double size_of(Complex64 value) {
  return std::min(magnitude(value), std::numeric_limits<double>::max());
}
inline double size_of(std::complex<double> value) {
  return size_of(Complex64{value.real(), value.imag()});
}

// Calls visit(local column, value) for each entry of a local row that the computation uses,
// conjugated if it asks for that. Transposing is left to the caller. Without `extract` nothing is
// dropped, so a solve that overlooked entries on the other side does not pass.
template <class W, class Visit>
void for_each_entry(const HostMatrix<W>& matrix, const Computation& computation, LocalIndex row,
                    Visit visit) {
  const Csr<W>& local = matrix.local;
  const TriangleOptions& triangle = computation.triangle;
  const bool conjugated = computation.transpose == Transpose::conjugate;
  const bool lower = triangle.side == Triangle::lower;
  const GlobalIndex diagonal = triangle.extract ? matrix.row_layout.to_global(row) : 0;
  for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
    const LocalIndex column = local.columns[k];
    if (triangle.unit_diagonal && column == row) continue;
    if (triangle.extract && column != row && (matrix.global_column(column) < diagonal) != lower) {
      continue;
    }
    visit(column, conjugated ? conjugate(local.values[k]) : local.values[k]);
  }
  if (triangle.unit_diagonal) visit(row, convert<W>(1.0));
}

}  // namespace echelon
