#pragma once

#include <array>
#include <cstdint>

#include "solvers/sparse/csr.hpp"
#include "solvers/sparse/summation_order.hpp"

namespace echelon {

// A slice is this many neighbouring rows whose entries line up on diagonals. One index then serves
// a whole diagonal, and x is read with plain vector loads.
constexpr int slice_height = 8;

// How far a row may reach with 16-bit offsets.
constexpr LocalIndex narrow_reach = 65535;

// The diagonals of a slice, in the order of each row's entries.
struct Diagonals {
  static constexpr unsigned all_rows = (1U << slice_height) - 1;

  int width = 0;
  bool masked = false;                                  // some row lacks some diagonal
  std::array<LocalIndex, longest_chained_row> offsets;  // column - row
  std::array<std::uint8_t, longest_chained_row> masks;  // the rows that have each

  // False if the rows from `first` on would need too much padding. Masked rows are loaded too, so
  // each diagonal must lie wholly among the own columns, or among the ghosts below `column_end`.
  bool find(const Pattern& a, LocalIndex first, LocalIndex column_end);

  // Writes the slice's values by diagonal, with zeros for padding.
  template <class T>
  void copy_values(const Csr<T>& a, LocalIndex first, T* to) const {
    const T zero{};
    const T* next = a.values_of(first).data();
    for (int r = 0; r < slice_height; ++r) {
      if (masked) {
        // With no branch, which an irregular mesh would defeat.
        for (int d = 0; d < width; ++d) {
          const T* const choices[] = {&zero, next};
          const unsigned present = masks[d] >> r & 1U;
          to[d * slice_height + r] = *choices[present];
          next += present;
        }
      } else {
        for (int d = 0; d < width; ++d) to[d * slice_height + r] = *next++;
      }
    }
  }

  bool has(int diagonal, int row) const { return (masks[diagonal] >> row & 1U) != 0; }
};

}  // namespace echelon
