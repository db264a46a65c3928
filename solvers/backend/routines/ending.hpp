#pragma once

#include "solvers/sparse/view.hpp"

namespace echelon {

// What takes the place of a product s: z + gain s, or with a diagonal z + gain D^-1 (r - s).
template <class T>
struct Ending {
  View<const T> z;
  Real<T> gain = 0;
  const T* inverse_diagonal = nullptr;
  View<const T> r;

  ECHELON_INLINE auto bind(int c) const {
    return [z = z[c], gain = gain, inverse = inverse_diagonal, r = r[c]](Offset i, T s) {
      return multiply_add(gain, inverse != nullptr ? inverse[i] * (r[i] - s) : s, z[i]);
    };
  }
};

}  // namespace echelon
