#pragma once

#include "solvers/sparse/csr.hpp"
#include "solvers/sparse/scalar.hpp"

// For passes over a matrix in order, which wait for memory: the processor's own prefetcher stops at
// page boundaries, and falls behind on several streams.
namespace echelon {

// Asks for what follows so many entries at a distance. `step` is -1 for a pass that goes backwards,
// and 0 asks for the entries themselves.
template <class Entry>
ECHELON_INLINE void read_ahead(const Entry* entries, Offset count, Offset step = 1) {
  constexpr Offset distance = 2048;
  for (Offset line = 0; line < count * Offset{sizeof(Entry)}; line += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(entries) + step * distance + line);
  }
}

// The same for a row's columns and values.
template <class T>
ECHELON_INLINE void read_ahead(const Csr<T>& a, LocalIndex row) {
  read_ahead(a.columns.data() + a.pointers[row], a.length(row));
  read_ahead(a.values.data() + a.pointers[row], a.length(row));
}

}  // namespace echelon
