#pragma once

#include <cstdint>
#include <vector>

#include "solvers/backend/waves.hpp"

namespace echelon {

// One thread's rows of a triangle in the order that they are solved, in tiles of three kinds. With
// double values:
//   - slices, 8 to 8.5 bytes an entry. Diagonals that reach before a slice are taken for all its
//     rows at once; only the few that reach into it are left for a chain from row to row.
//   - nodes, 8.25 to 9 bytes where they have no padding. Likewise, the columns before a node are
//     taken for all its rows at once.
//   - irregular rows, as TilePlanner splits them: 10 bytes an entry of a near head, 12 of a far
//     one, and 14 a link.
// Each is 4 bytes less where the entries beside the diagonal are exact in single precision.
struct TiledPattern {
  // Its diagonals stand in the order of the solve: the outer ones, then the inner ones.
  struct Slice {
    std::uint8_t outer;
    std::uint8_t inner;
    bool masked;
    bool repeats;  // it has the diagonals of the tile's slice before it
  };
  struct NodeShape {
    std::uint32_t inner;  // a bit for each pair of its rows, as they are solved: 1-0, 2-0, 2-1, ...
    std::uint16_t width;  // of the columns before it
    std::uint8_t height;
    bool masked;
  };
  // Heads of one length and form.
  struct Run {
    LocalIndex length;
    std::uint16_t rows;
    bool near;
    bool whole;  // they take their reciprocals, in turn
  };
  // x[row] = (x[row] + value x[column]) times one of the tile's reciprocals, of which the first
  // is 1.
  struct Link {
    std::uint16_t row;     // above the tile's lowest
    std::uint16_t column;  // column - row + bias()
    std::uint16_t reciprocal;
  };
  // Where a tile starts in each stream. One more marks the end. A tile's slices, or its nodes, are
  // neighbours.
  struct Tile {
    LocalIndex lowest_row;
    LocalIndex reach;  // column - row, a little ahead of a typical row's first entry
    LocalIndex slice, node, run, finished;
    Offset reciprocal, link, value, narrow, wide, mask;
  };

  Triangle side = Triangle::lower;
  LocalIndex rows = 0;
  std::vector<std::size_t> wave_starts{0};  // positions in `tiles`
  std::vector<Tile> tiles;
  HostArray<Slice> slices;
  HostArray<NodeShape> nodes;
  HostArray<Run> runs;
  HostArray<Link> links;
  // For each head: its row, above the tile's lowest. A near one goes on with
  // column - row + bias(). A node has the same for each column, from its first row.
  HostArray<std::uint16_t> narrow;
  // Column - row for a slice's diagonals, unless it repeats them, and the columns of heads that are
  // not near, numbered as for an Operand.
  HostArray<LocalIndex> wide;
  HostArray<std::uint8_t> masks;  // the rows that have each masked diagonal or column
  std::vector<Stretch> finished;  // the blocks of rows that a tile completes

  LocalIndex bias() const;
};

template <class T, class Stored>
struct TiledTriangle : TiledPattern {
  // Negated, towards the diagonal: a slice's by diagonal, a node's by column and then its inner
  // ones, a head's by row.
  HostArray<Stored> values;
  HostArray<T> reciprocals;  // of the diagonal

  std::int64_t bytes() const {
    return size_in_bytes(tiles) + size_in_bytes(slices) + size_in_bytes(nodes) +
           size_in_bytes(runs) + size_in_bytes(links) + size_in_bytes(narrow) +
           size_in_bytes(wide) + size_in_bytes(masks) + size_in_bytes(values) +
           size_in_bytes(reciprocals);
  }
};

// Stored must hold every entry beside the diagonal exactly.
template <class T, class Stored>
TiledTriangle<T, Stored> tile_triangle(const Csr<T>& triangle, const StagedRows& order,
                                       const Waves& waves, int part, int columns);

// Writes new values of the same pattern in place. False, with the values spoilt, if Stored cannot
// hold them, or if a diagonal entry has no finite reciprocal.
template <class T, class Stored>
bool refill_tiles(TiledTriangle<T, Stored>& tiled, const Csr<T>& triangle);

}  // namespace echelon
