#pragma once

#include "comm/index.hpp"
#include "solvers/sparse/scalar.hpp"

namespace echelon {

// Vectors in back-end memory, one column after another. Each column starts on a 64-byte boundary.
template <class T>
struct View {
  T* data = nullptr;
  Offset stride = 0;

  ECHELON_INLINE T* operator[](int column) const { return data + column * stride; }
  // NOLINTNEXTLINE(google-explicit-constructor): converts as a pointer does
  ECHELON_INLINE operator View<const T>() const { return {data, stride}; }
  // The columns from this one on.
  ECHELON_INLINE View from(int column) const { return {(*this)[column], stride}; }
  // The rows from this one on.
  ECHELON_INLINE View below(LocalIndex row) const { return {data + row, stride}; }
};

// One column of an operator's input, by local column: a rank's own entries, then its ghosts.
template <class T>
struct Operand {
  const T* own;
  const T* ghosts;  // of all columns, interleaved
  LocalIndex own_count;
  int column;
  int columns;

  ECHELON_INLINE T operator[](LocalIndex j) const {
    return *(j < own_count ? own + j : ghosts + (Offset{j - own_count} * columns + column));
  }
};

}  // namespace echelon
