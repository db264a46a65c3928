#pragma once

#include <functional>
#include <limits>
#include <span>

#include "engine/validation/entries.hpp"

namespace echelon {

static_assert(std::numeric_limits<long double>::digits > std::numeric_limits<double>::digits,
              "validation needs a long double that is more precise than double");

template <class W>
using Precise = EigenScalar<W, long double>;

// What bounds the rounding error of one entry of A x.
struct RowSizes {
  long double terms = 0;    // the sum of |a_ij| |x_j|
  long double entries = 0;  // the sum of |a_ij|
  double largest = 0;       // of the |a_ij|
  Offset length = 0;
};

constexpr LocalIndex piece_rows = largest_sum_block;

// Up to `piece_rows` entries of A x, from a multiple of that on.
template <class W>
struct ProductPiece {
  LocalIndex first;
  std::span<const Precise<W>> values;
  std::span<const RowSizes> sizes;
};

// Gives `take` all of this rank's entries of A x, piece by piece, where A is the operator that the
// computation describes. Several threads may call it at once. Only a few rows of the matrix are
// copied at a time. Collective.
template <class W>
void precise_product(const Communicator& comm, const Computation& computation,
                     const HostMatrix<W>& matrix, std::span<const W> x,
                     const std::function<void(const ProductPiece<W>&)>& take);

}  // namespace echelon
