#include "solvers/cpu/diagonals.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace echelon {
namespace {

// The common case inside a grid: every row is the first one, shifted.
bool find_full_diagonals(const Pattern& a, LocalIndex first, Diagonals& found) {
  const LocalIndex length = a.length(first);
  for (int r = 1; r < slice_height; ++r) {
    if (a.length(first + r) != length) return false;
  }
  if (length > longest_chained_row) return false;
  const LocalIndex* columns = a.columns_of(first).data();
  LocalIndex differences = 0;
  for (LocalIndex k = 0; k < (slice_height - 1) * length; ++k) {
    differences |= columns[k + length] - columns[k] - 1;
  }
  if (differences != 0) return false;
  found.width = length;
  found.masked = false;
  for (LocalIndex k = 0; k < length; ++k) found.offsets[k] = columns[k] - first;
  std::fill_n(found.masks.begin(), length, Diagonals::all_rows);
  return true;
}

// On a disturbed grid: every row's diagonals are among the few that were found last. It finds only
// what merging would.
bool find_diagonals_again(const Pattern& a, LocalIndex first, Offset widest, Diagonals& found) {
  using Lanes = LocalIndex __attribute__((vector_size(16)));
  constexpr int lanes = 4;
  constexpr int parts = 4;
  const int width = found.width;
  if (width == 0 || width > parts * lanes) return false;
  const std::span known = std::span(found.offsets).first(width);
  if (std::ranges::adjacent_find(known, std::greater_equal<>()) != known.end()) return false;
  LocalIndex padded[parts * lanes];
  std::ranges::fill(padded, std::numeric_limits<LocalIndex>::min());
  std::ranges::copy(known, padded);
  Lanes offsets[parts];
  std::memcpy(offsets, padded, sizeof offsets);

  Lanes masks[parts]{};
  for (int r = 0; r < slice_height; ++r) {
    Lanes hits[parts]{};
    LocalIndex before = -1;
    LocalIndex descents = 0;
    for (const LocalIndex column : a.columns_of(first + r)) {
      descents += std::exchange(before, column) >= column ? 1 : 0;
#pragma GCC unroll 4
      for (int p = 0; p < parts; ++p) hits[p] -= offsets[p] == column - first - r;
    }
    Lanes count{};
#pragma GCC unroll 4
    for (int p = 0; p < parts; ++p) {
      count += hits[p];
      masks[p] |= hits[p] << r;
    }
    if (descents > 0 || count[0] + count[1] + count[2] + count[3] != a.length(first + r)) {
      return false;
    }
  }
  LocalIndex rows_with[parts * lanes];
  std::memcpy(rows_with, masks, sizeof rows_with);
  found.width = 0;
  for (int d = 0; d < width; ++d) {
    found.offsets[found.width] = padded[d];
    found.masks[found.width] = static_cast<std::uint8_t>(rows_with[d]);
    found.width += rows_with[d] == 0 ? 0 : 1;
  }
  return found.width <= widest;
}

// At the edge of a grid: every row's diagonals are among those of the longest.
bool find_diagonals_of_longest(const Pattern& a, LocalIndex first, Offset widest,
                               Diagonals& found) {
  LocalIndex longest = first;
  for (LocalIndex row = first; row < first + slice_height; ++row) {
    if (a.length(row) > a.length(longest)) longest = row;
  }
  found.width = a.length(longest);
  if (found.width > widest) return false;
  for (int d = 0; d < found.width; ++d) {
    found.offsets[d] = a.columns_of(longest)[d] - longest;
    found.masks[d] = 0;
  }
  for (int r = 0; r < slice_height; ++r) {
    int d = 0;
    for (const LocalIndex column : a.columns_of(first + r)) {
      while (d < found.width && found.offsets[d] != column - first - r) ++d;
      if (d == found.width) return false;
      found.masks[d++] |= 1U << r;
    }
  }
  return true;
}

// Merges the rows' entries by diagonal, lowest first.
bool merge_diagonals(const Pattern& a, LocalIndex first, Offset widest, Diagonals& found) {
  constexpr LocalIndex exhausted = std::numeric_limits<LocalIndex>::max();
  std::array<Offset, slice_height> next;
  std::copy_n(&a.pointers[first], slice_height, next.begin());
  Offset left = a.pointers[first + slice_height] - a.pointers[first];
  for (found.width = 0; left > 0; ++found.width) {
    if (left > (widest - found.width) * slice_height) return false;
    std::array<LocalIndex, slice_height> heads;
    for (int r = 0; r < slice_height; ++r) {
      heads[r] = next[r] < a.pointers[first + r + 1] ? a.columns[next[r]] - first - r : exhausted;
    }
    const LocalIndex offset = std::ranges::min(heads);
    unsigned mask = 0;
    for (int r = 0; r < slice_height; ++r) {
      const unsigned present = heads[r] == offset ? 1 : 0;
      mask |= present << r;
      next[r] += present;
      left -= present;
    }
    found.offsets[found.width] = offset;
    found.masks[found.width] = static_cast<std::uint8_t>(mask);
  }
  return true;
}

}  // namespace

bool Diagonals::find(const Pattern& a, LocalIndex first, LocalIndex column_end) {
  if (!find_full_diagonals(a, first, *this)) {
    // With more padding than this, rows are smaller one by one.
    const Offset entries = a.pointers[first + slice_height] - a.pointers[first];
    const Offset widest = std::min<Offset>(entries * 4 / 3 / slice_height, longest_chained_row);
    masked = true;
    if (!find_diagonals_again(a, first, widest, *this) &&
        !find_diagonals_of_longest(a, first, widest, *this) &&
        !merge_diagonals(a, first, widest, *this)) {
      return false;
    }
  }
  return std::all_of(offsets.begin(), offsets.begin() + width, [&](LocalIndex offset) {
    const LocalIndex start = first + offset;
    return start >= 0 && start <= (a.is_ghost(start) ? column_end : a.own_columns) - slice_height;
  });
}

}  // namespace echelon
