#pragma once

#include "engine/validation/validation.hpp"

namespace echelon {

// The sizes that decide whether A x = b holds, for one column, over all ranks.
struct ResidualSizes {
  bool finite = true;  // x and b
  // Infinity norms.
  long double largest = 0;
  long double matrix_norm = 0;
  long double x_largest = 0;
  long double b_largest = 0;
  // 2-norms.
  long double norm = 0;
  long double b_norm = 0;
  long double rounding_norm = 0;  // of the rows' rounding bounds
  // 2-norms with each row divided by its largest entry.
  long double weighted_norm = 0;
  long double weighted_b_norm = 0;
  long double weighted_terms_norm = 0;  // of |A| |x|
  long double weighted_rounding_norm = 0;
  Offset longest_row = 0;
  // The row whose residual is largest against its rounding bound.
  GlobalIndex worst_row = 0;
  long double worst_ratio = 0;
};

// Bounds, relative to |a_i| |x| + |b_i|, the error of a row of this length in a product or a
// triangular solve, for any order of summation and with the inputs rounded to the precision.
double rounding_factor(Precision precision, bool complex, Offset length);

// For spmv, x is the input and b the result. The residual is that of b - `left_out`, unless that is
// null. Collective.
template <class W>
ResidualSizes measure_residual(const Communicator& comm, const Claim& claim,
                               const HostMatrix<W>& as_read, const HostVectors<W>& x,
                               const HostVectors<W>& b, int column,
                               const HostVectors<W>* left_out = nullptr);

}  // namespace echelon
