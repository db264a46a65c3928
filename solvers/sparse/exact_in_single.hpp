#pragma once

#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/triangle.hpp"

namespace echelon {

// Whether a back end can store these rows' entries beside the diagonal in single precision, and
// lose no bit. It is inline for the CUDA plugin, which links none of the library.
inline bool is_single_beside_diagonal(const Csr<double>& triangle, Triangle side, LocalIndex first,
                                      LocalIndex end) {
  for (LocalIndex row = first; row < end; ++row) {
    const auto beside =
        triangle.values_of(row).subspan(side == Triangle::lower ? 0 : 1, triangle.length(row) - 1);
    read_ahead(beside.data(), std::ssize(beside) + 1);
    bool exact = true;
    for (const double value : beside) exact &= static_cast<float>(value) == value;
    if (!exact) return false;
  }
  return true;
}

}  // namespace echelon
