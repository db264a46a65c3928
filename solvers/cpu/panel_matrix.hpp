#pragma once

#include <cstdint>
#include <vector>

#include "solvers/sparse/csr.hpp"

namespace echelon {

// Whether most entries of a product would miss the cache for their x, as in a random graph.
bool is_scattered(const Pattern& a);

// Rows of a product that is scattered, at 14 bytes an entry in double. A tile's sums stay in cache
// while its entries go through x once, a panel of columns at a time. Each sum still takes its
// entries in their order, so no bit changes.
struct PanelPattern {
  static constexpr int most_sums = 32768;
  // The kernel asks for x this many entries ahead, so `columns` ends in so many zeros.
  static constexpr int lead = 128;

  // Entries that all read own columns, or all read ghosts.
  struct Run {
    Offset end;
    bool ghosts;
  };
  // Its sums are one for each row, and then the lanes of each chunk of a long row. One more marks
  // the end.
  struct Tile {
    LocalIndex first_row;
    std::size_t first_run;
    std::size_t first_chunk;
  };

  std::vector<Tile> tiles;
  std::vector<Run> runs;
  std::vector<LocalIndex> chunk_rows;
  HostArray<std::uint16_t> sums;  // which each entry adds to
  HostArray<LocalIndex> columns;  // among the own ones, or among the ghosts
};

template <class T>
struct PanelMatrix : PanelPattern {
  HostArray<T> values;

  std::int64_t bytes() const {
    return size_in_bytes(tiles) + size_in_bytes(runs) + size_in_bytes(chunk_rows) +
           size_in_bytes(sums) + size_in_bytes(columns) + size_in_bytes(values);
  }
};

// One for each thread.
template <class T>
std::vector<PanelMatrix<T>> cut_into_panels(const Csr<T>& a);

}  // namespace echelon
