// New values for a TiledTriangle. Its streams say where each entry goes, so no map is stored.

#include <bit>

#include "solvers/cpu/diagonals.hpp"
#include "solvers/cpu/tiled_triangle.hpp"
#include "solvers/sparse/read_ahead.hpp"

namespace echelon {
namespace {

// Goes through the tiles in the order of the Tiler. `step` leads towards the diagonal.
template <class T, class Stored, int step>
class TileRefill {
 public:
  TileRefill(TiledTriangle<T, Stored>& to, const Csr<T>& a) : to_(to), a_(a) {}

  bool run() {
    for (std::size_t t = 0; t + 1 < to_.tiles.size() && faults_ == 0; ++t) {
      const TiledPattern::Tile& tile = to_.tiles[t];
      const TiledPattern::Tile& next = to_.tiles[t + 1];
      if (tile.slice < next.slice) {
        fill_slices(tile, next);
      } else if (tile.node < next.node) {
        fill_nodes(tile, next);
      } else {
        fill_irregular(tile, next);
      }
    }
    return faults_ == 0;
  }

 private:
  static constexpr bool lower = step > 0;

  // The entry that a solve takes first.
  const T* start_of(LocalIndex row) const {
    return a_.values.data() + (lower ? a_.pointers[row] : a_.pointers[row + 1] - 1);
  }
  ECHELON_INLINE Stored stored(T value) {
    if constexpr (std::is_same_v<T, Stored>) {
      return -value;
    } else {
      const auto single = static_cast<Stored>(value);
      faults_ |= std::bit_cast<std::uint64_t>(value) ^ std::bit_cast<std::uint64_t>(T{single});
      return -single;
    }
  }
  ECHELON_INLINE T inverted(T diagonal) {
    const T inverse = reciprocal(diagonal);
    faults_ |= is_finite(inverse) ? 0 : 1;
    return inverse;
  }

  void fill_slices(const TiledPattern::Tile& tile, const TiledPattern::Tile& next) {
    Stored* values = to_.values.data() + tile.value;
    T* reciprocals = to_.reciprocals.data() + tile.reciprocal;
    const std::uint8_t* masks = to_.masks.data() + tile.mask;
    LocalIndex first = tile.lowest_row + (lower ? 0 : (next.slice - tile.slice - 1) * slice_height);
    for (LocalIndex s = tile.slice; s < next.slice; ++s, first += step * slice_height) {
      const TiledPattern::Slice slice = to_.slices[s];
      const Offset width = slice.outer + slice.inner;
      read_ahead(start_of(first), (width + 1) * slice_height, step);
      read_ahead(values, width * slice_height);
      if (slice.masked) {
        for (int r = 0; r < slice_height; ++r) {
          const T* entry = start_of(first + r);
          for (Offset d = 0; d < width; ++d) {
            if ((masks[d] >> r & 1U) == 0) continue;
            values[d * slice_height + r] = stored(*entry);
            entry += step;
          }
          reciprocals[r] = inverted(*entry);
        }
        masks += width;
      } else {
        const T* entry = start_of(first);
        for (Offset d = 0; d < width; ++d, entry += step) {
#pragma GCC unroll 8
          for (int r = 0; r < slice_height; ++r) {
            values[d * slice_height + r] = stored(entry[r * (width + 1)]);
          }
        }
        for (int r = 0; r < slice_height; ++r) reciprocals[r] = inverted(entry[r * (width + 1)]);
      }
      values += width * slice_height;
      reciprocals += slice_height;
    }
  }

  void fill_nodes(const TiledPattern::Tile& tile, const TiledPattern::Tile& next) {
    const auto nodes = std::span(to_.nodes).subspan(tile.node, next.node - tile.node);
    Stored* values = to_.values.data() + tile.value;
    T* reciprocals = to_.reciprocals.data() + tile.reciprocal;
    const std::uint8_t* masks = to_.masks.data() + tile.mask;
    const auto rows = static_cast<LocalIndex>(next.reciprocal - tile.reciprocal);
    LocalIndex row = tile.lowest_row + (lower ? 0 : rows - 1);
    for (const TiledPattern::NodeShape node : nodes) {
      Stored* inner = values + node.width * node.height;
      for (int turn = 0; turn < node.height; ++turn, row += step) {
        const int place = lower ? turn : node.height - 1 - turn;
        const int lane = lower ? turn : slice_height - 1 - turn;
        const T* entry = start_of(row);
        const T* const diagonal = entry + step * (a_.length(row) - 1);
        read_ahead(entry, a_.length(row), step);
        for (int d = 0; d < node.width; ++d) {
          if (node.masked && (masks[d] >> lane & 1U) == 0) continue;
          values[d * node.height + place] = stored(*entry);
          entry += step;
        }
        for (; entry != diagonal; entry += step) *inner++ = stored(*entry);
        *reciprocals++ = inverted(*diagonal);
      }
      values = inner;
      masks += node.masked ? node.width : 0;
    }
  }

  void fill_irregular(const TiledPattern::Tile& tile, const TiledPattern::Tile& next) {
    Stored* values = to_.values.data() + tile.value;
    T* const reciprocals = to_.reciprocals.data() + tile.reciprocal;
    const std::uint16_t* narrow = to_.narrow.data() + tile.narrow;
    if (cursors_.empty()) cursors_.resize(std::min(to_.rows, narrow_reach) + 1);
    T* reciprocal = reciprocals + 1;
    // The rows are out of order, so they are asked for first.
    const auto rows = static_cast<LocalIndex>(next.reciprocal - tile.reciprocal - 1);
    read_ahead(a_.values_of(tile.lowest_row).data(),
               a_.pointers[tile.lowest_row + rows] - a_.pointers[tile.lowest_row], 0);
    for (LocalIndex r = tile.run; r < next.run; ++r) {
      const TiledPattern::Run run = to_.runs[r];
      for (int left = run.rows; left > 0; --left, narrow += run.near ? run.length + 1 : 1) {
        const T* entry = start_of(tile.lowest_row + *narrow);
        for (LocalIndex k = 0; k < run.length; ++k, entry += step) *values++ = stored(*entry);
        cursors_[*narrow] = entry;
        if (run.whole) *reciprocal++ = *entry;
      }
    }
    // A link that does not end its row names the first reciprocal, which is put back after.
    for (Offset k = tile.link; k < next.link; ++k) {
      const TiledPattern::Link link = to_.links[k];
      const T*& entry = cursors_[link.row];
      *values++ = stored(*entry);
      entry += step;
      reciprocals[link.reciprocal] = *entry;
    }
    reciprocals[0] = convert<T>(1.0);
    for (Offset k = 1; k < next.reciprocal - tile.reciprocal; ++k) {
      reciprocals[k] = inverted(reciprocals[k]);
    }
  }

  TiledTriangle<T, Stored>& to_;
  const Csr<T>& a_;
  HostArray<const T*> cursors_;  // the next entry of each row of an irregular tile
  std::uint64_t faults_ = 0;
};

}  // namespace

template <class T, class Stored>
bool refill_tiles(TiledTriangle<T, Stored>& tiled, const Csr<T>& triangle) {
  return tiled.side == Triangle::lower ? TileRefill<T, Stored, 1>(tiled, triangle).run()
                                       : TileRefill<T, Stored, -1>(tiled, triangle).run();
}

#define INSTANTIATE(T) template bool refill_tiles(TiledTriangle<T, T>&, const Csr<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE
template bool refill_tiles(TiledTriangle<double, float>&, const Csr<double>&);

}  // namespace echelon
