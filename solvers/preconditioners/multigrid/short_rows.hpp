#pragma once

#include <array>

#include "solvers/preconditioners/multigrid/row_sums.hpp"

namespace echelon::multigrid {

// A row of a prolongator in half a cache line, padded with zeros. Adding it to a sum takes one
// fetch from memory, and no loop whose end could be mispredicted.
struct ShortRow {
  static constexpr int width = 4;
  // Padding lies in so many columns after the matrix's. In fewer, its sums would wait for each
  // other.
  static constexpr int spare_columns = 64;

  std::array<LocalIndex, width> columns;
  std::array<float, width> values;
};

// Empty unless they hold every row exactly, and are worth their padding.
HostArray<ShortRow> as_short_rows(const RowsWithGhosts& rows);

}  // namespace echelon::multigrid
