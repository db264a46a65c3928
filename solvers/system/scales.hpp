#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// The sizes of a square matrix's rows and columns, as powers of two: entry (i, j) is at most about
// 2^(rows[i] + columns[j]), and some entry of each row and column is that large. They depend on the
// matrix alone.
struct Scales {
  std::vector<std::int16_t> rows;
  std::vector<std::int16_t> columns;  // own and ghosts; empty unless `has_columns`
  bool has_columns = false;
  // The rows' largest entries, where the columns' units made `rows` differ from them.
  std::vector<std::int16_t> largest_entries;
  bool has_largest_entries = false;
  std::vector<std::uint8_t> has_diagonal;
  bool stores_zeros = false;  // on this rank
  // The exponent of the ratio of the largest row to the smallest, without rows that only fix one
  // unknown. Rows with a zero diagonal have their own units, and are compared among themselves. A
  // region that is this much stiffer than its surroundings has a slow mode.
  int contrast = 0;

  int column(LocalIndex j) const { return has_columns ? columns[j] : 0; }
};

// The e that puts a nonzero's size in [2^e, 2^(e+1)).
template <class T>
int exponent_of(T value) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(sum_of_parts(value)) >> 52U) - 1023;
}

struct ExponentRange {
  int least;
  int most;

  int spread() const { return std::max(most - least, 0); }
};
// Over all ranks. Collective.
ExponentRange range_of(const Communicator& comm, std::span<const std::int16_t> exponents);

enum class ColumnScales {
  for_zero_diagonals,  // only what finding a null space needs
  by_largest_entries,
  by_units,  // also undoes a scaling of the columns that hides most entries from their rows
};

// Columns are left out where the diagonal is strong, since they are all near 1 then. Collective.
template <class T>
Scales scales_of(const Communicator& comm, const HostMatrix<T>& matrix, ColumnScales wanted);

}  // namespace echelon
