#pragma once

#include <cstdint>
#include <vector>

#include "solvers/cpu/diagonals.hpp"

namespace echelon {

// A bundle's rows stand in groups of so many, entry by entry, with a SIMD lane for each.
constexpr int interleaved_rows = 4;

// Rows of a product, packed for the least memory traffic. Rows are taken in windows, and each goes
// into the cheapest form that holds it. With double values:
//   - a slice, 8 to 8.5 bytes an entry, or little over 4 in a symmetric matrix: a diagonal that
//     mirrors one stored earlier is read from there, while that is still in cache.
//   - a node, 8.25 to 9 bytes where it has no padding, or up to 10 with far columns.
//   - a near bundle, 10 bytes: rows of one length, with 16-bit offsets from their first columns.
//   - a far bundle, 12 bytes: the same with 32-bit columns, which may be ghosts.
//   - a long bundle, 8.5 to 12 bytes: up to 8 rows that are summed in lanes, with the same columns.
// Bundles have no padding and the others mask theirs, so none can change a bit.
struct SlicedPattern {
  static constexpr LocalIndex window_rows = 512;
  // A far row asks for x this many entries ahead, so `wide` ends in so many zeros.
  static constexpr LocalIndex far_lead = 96;

  struct Slice {
    std::uint16_t row;  // in the window
    std::uint8_t width;
    std::uint8_t mirrored;  // so many of its first diagonals have no values of their own
    bool masked;
    bool repeats;  // it has the indices of the window's slice before it
  };
  struct NodeShape {
    std::uint16_t row;  // in the window
    std::uint8_t width;
    std::uint8_t height;
    bool masked;
    bool near;
  };
  // Of the rows that fill no group, two are interleaved too. Rows that are too long for one chain
  // of additions never are.
  struct Bundle {
    LocalIndex length;
    std::uint16_t rows;
    bool near;

    bool is_long() const { return length > longest_chained_row; }
  };
  // Where a window starts in each stream. One more marks the end.
  struct Window {
    LocalIndex first_row;
    LocalIndex front;  // beyond the highest column of its near rows
    Offset slice, node, bundle, value, wide, narrow, mask;
  };

  std::vector<Window> windows;
  HostArray<Slice> slices;
  HostArray<NodeShape> nodes;
  HostArray<Bundle> bundles;
  // Unless it repeats them, a slice has column - row for each diagonal, and then two positions,
  // relative to its own values, for each mirrored one: those of lane 0 in the source slice of its
  // first rows and in that of its last. A near node or row has its first column, and a far one all
  // of them. A long bundle has its columns once.
  HostArray<LocalIndex> wide;
  // A near node has its columns' offsets from the first. A bundled row has its place in the window,
  // and a near one then the offsets of its later columns.
  HostArray<std::uint16_t> narrow;
  HostArray<std::uint8_t> masks;  // the rows that have each masked diagonal or column

  bool has_rows_in(std::size_t window) const {
    return windows[window].slice < windows[window + 1].slice ||
           windows[window].node < windows[window + 1].node ||
           windows[window].bundle < windows[window + 1].bundle;
  }
  std::int64_t bytes() const {
    return size_in_bytes(windows) + size_in_bytes(slices) + size_in_bytes(nodes) +
           size_in_bytes(bundles) + size_in_bytes(wide) + size_in_bytes(narrow) +
           size_in_bytes(masks);
  }
};

// The rows of one thread.
struct SlicedRows {
  SlicedPattern interior;
  SlicedPattern boundary;  // the rows that read ghosts, in the same windows
  // The windows, in an order that finds mirrors and x in cache. The interior rows of the first
  // `early_visits` are computed while the ghosts travel.
  std::vector<LocalIndex> visits;
  std::size_t early_visits = 0;
  LocalIndex end_row = 0;
  LocalIndex own_columns = 0;
  // Where many rows read ghosts, it is faster to copy x and the ghosts into one array of this
  // length than to choose between the two for each entry. Otherwise 0.
  LocalIndex joined_columns = 0;
  bool reads_ghosts = false;
  bool awaits_symmetry = false;  // it would have mirrors if its values were symmetric
};

template <class T>
struct SlicedMatrix : SlicedRows {
  HostArray<T> values;  // of both patterns: a slice's by diagonal, and a node's by column

  std::int64_t bytes() const { return interior.bytes() + boundary.bytes() + size_in_bytes(values); }
};

// The rows from `first`, which starts a window, to before `end`, for products with so many columns
// at once.
template <class T>
SlicedMatrix<T> slice_matrix(const Csr<T>& a, LocalIndex first, LocalIndex end, int columns);

// Writes new values of the same pattern in place. False, with the values spoilt, if a mirror no
// longer holds or the matrix has become symmetric.
template <class T>
bool refill_slices(SlicedMatrix<T>& sliced, const Csr<T>& a);

// Whether a few rows have the entries of their columns.
template <class T>
bool looks_symmetric(const Csr<T>& a);

}  // namespace echelon
