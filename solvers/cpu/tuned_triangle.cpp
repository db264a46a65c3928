// The solve with a TiledTriangle, which states its bytes for each entry. Each row is one chain of
// fused multiply-adds, and the chains of neighbouring rows overlap.

#include <utility>

#include "solvers/cpu/finished_rows.hpp"
#include "solvers/cpu/simd_dispatch.hpp"
#include "solvers/cpu/tiled_triangle.hpp"
#include "solvers/cpu/tuned_kernels.hpp"
#include "solvers/sparse/exact_in_single.hpp"
#include "solvers/sparse/row_parts.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/tuned_triangle.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "solvers/cpu/slice_lanes.hpp"

#if ECHELON_TUNED_TARGET
HWY_BEFORE_NAMESPACE();
namespace echelon::HWY_NAMESPACE {

// Heads up to this length get a loop of their own, fully unrolled.
template <class T>
constexpr int longest_unrolled = is_complex<T> ? 0 : 9;

// The vectors of a solve, from a tile's lowest row.
template <class T>
struct TileVectors {
  View<const T> b;
  View<T> x;
  // Tiles jump about, and so do the rows in one, which defeats the processor's prefetcher. So each
  // row asks for one entry of the next tile, in order.
  Offset ahead;
  Offset reach;  // to the front that it reads, which has often left the cache

  HWY_INLINE void prefetch(int column) const {
    __builtin_prefetch(b[column] + ahead, 0, 2);
    __builtin_prefetch(x[column] + ahead, 1, 2);
    __builtin_prefetch(x[column] + ahead + reach, 0, 2);
  }
};

template <class T, class Stored>
struct SliceWalk {
  const Stored* values;
  const T* reciprocals;
  const std::uint8_t* masks;
  const LocalIndex* offsets = nullptr;

  template <bool masked, int step, int group>
  HWY_INLINE void solve(TiledPattern::Slice slice, View<const T> b, View<T> x) const {
    using Lanes = SliceLanes<T>;
    Lanes outer[group];
    for (int c = 0; c < group; ++c) outer[c] = Lanes::load(b[c]);
    for (Offset d = 0; d < slice.outer; ++d) {
      prefetch_ahead(values + d * slice_height, slice_height * sizeof(Stored));
      const Lanes diagonal = Lanes::load(values + d * slice_height);
      for (int c = 0; c < group; ++c) {
        outer[c].template add<masked>(diagonal, x[c] + offsets[d], masked ? masks + d : nullptr);
      }
    }
    HWY_ALIGN T sums[group][slice_height];
    for (int c = 0; c < group; ++c) outer[c].store(sums[c]);

    constexpr int first = step > 0 ? 0 : slice_height - 1;
    const Stored* inner = values + slice.outer * slice_height;
    if (slice.inner == 1 && offsets[slice.outer] == -step) {
      prefetch_ahead(inner, slice_height * sizeof(Stored));
      const unsigned mask = masked ? masks[slice.outer] : Diagonals::all_rows;
      T solved[group];
      // A row that is not needed may be another thread's.
      for (int c = 0; c < group; ++c)
        solved[c] = (mask >> first & 1U) != 0 ? x[c][first - step] : T{};
      for (int turn = 0, r = first; turn < slice_height; ++turn, r += step) {
        const T value{inner[r]};
        const T reciprocal = reciprocals[r];
        for (int c = 0; c < group; ++c) {
          const T sum =
              (mask >> r & 1U) != 0 ? multiply_add(value, solved[c], sums[c][r]) : sums[c][r];
          x[c][r] = solved[c] = sum * reciprocal;
        }
      }
      return;
    }
    prefetch_ahead(inner, slice.inner * slice_height * sizeof(Stored));
    ECHELON_KEEP_LOOP
    for (int turn = 0, r = first; turn < slice_height; ++turn, r += step) {
      T sum[group];
      for (int c = 0; c < group; ++c) sum[c] = sums[c][r];
      ECHELON_KEEP_LOOP
      for (Offset d = slice.outer; d < slice.outer + slice.inner; ++d) {
        if (masked && (masks[d] >> r & 1U) == 0) continue;
        const T value{values[d * slice_height + r]};
        for (int c = 0; c < group; ++c) sum[c] = multiply_add(value, x[c][r + offsets[d]], sum[c]);
      }
      for (int c = 0; c < group; ++c) x[c][r] = sum[c] * reciprocals[r];
    }
  }
};

// `step` is 1 for a lower triangle and -1 for an upper one.
template <int step, int group, class T, class Stored>
HWY_NOINLINE void solve_slices(const TiledTriangle<T, Stored>& a, std::size_t t,
                               TileVectors<T> at) {
  const TiledPattern::Tile& tile = a.tiles[t];
  const auto slices = std::span(a.slices).subspan(tile.slice, a.tiles[t + 1].slice - tile.slice);
  SliceWalk<T, Stored> walk{a.values.data() + tile.value, a.reciprocals.data() + tile.reciprocal,
                            a.masks.data() + tile.mask};
  const LocalIndex* wide = a.wide.data() + tile.wide;
  auto row = static_cast<LocalIndex>(step > 0 ? 0 : (slices.size() - 1) * slice_height);
  for (const auto slice : slices) {
    const int width = slice.outer + slice.inner;
    if (!slice.repeats) walk.offsets = std::exchange(wide, wide + width);
    prefetch_ahead(walk.reciprocals, slice_height * sizeof(T));
    for (int c = 0; c < group; ++c) at.prefetch(c);
    if (slice.masked) {
      walk.template solve<true, step, group>(slice, at.b.below(row), at.x.below(row));
      walk.masks += width;
    } else {
      walk.template solve<false, step, group>(slice, at.b.below(row), at.x.below(row));
    }
    walk.values += width * slice_height;
    walk.reciprocals += slice_height;
    row += step * slice_height;
    at.ahead += slice_height;
  }
}

// Finishes a node's rows, one by one. Returns the end of its values.
template <int step, class T, class Stored>
HWY_INLINE const Stored* solve_within_node(TiledPattern::NodeShape node, const T* sums,
                                           const Stored* values, const T* reciprocals, T* x) {
  T solved[slice_height];
  ECHELON_UNROLL_SLICE
  for (int turn = 0; turn < slice_height; ++turn) {
    if (turn == node.height) break;
    T sum = sums[step > 0 ? turn : slice_height - 1 - turn];
    ECHELON_UNROLL_SLICE
    for (int k = 0; k < turn; ++k) {
      if ((node.inner >> (turn * (turn - 1) / 2 + k) & 1U) != 0) {
        sum = multiply_add(T{*values++}, solved[k], sum);
      }
    }
    x[step * turn] = solved[turn] = sum * reciprocals[turn];
  }
  return values;
}

template <int step, int group, class T, class Stored>
HWY_NOINLINE void solve_nodes(const TiledTriangle<T, Stored>& a, std::size_t t, TileVectors<T> at) {
  const TiledPattern::Tile& tile = a.tiles[t];
  const TiledPattern::Tile& next = a.tiles[t + 1];
  const Stored* values = a.values.data() + tile.value;
  const T* reciprocals = a.reciprocals.data() + tile.reciprocal;
  const std::uint16_t* narrow = a.narrow.data() + tile.narrow;
  const std::uint8_t* masks = a.masks.data() + tile.mask;
  const Offset bias = a.bias();
  Offset row = step > 0 ? 0 : next.reciprocal - tile.reciprocal - 1;
  for (const auto node : std::span(a.nodes).subspan(tile.node, next.node - tile.node)) {
    prefetch_ahead(reciprocals, 1, 512);
    // The lanes reach towards rows that are still to come, since a load across a recent store
    // stalls.
    SliceLanes<T> sums[group];
    for (int c = 0; c < group; ++c) {
      at.prefetch(c);
      sums[c] = SliceLanes<T>::load(at.b[c] + row - (step > 0 ? 0 : slice_height - 1));
    }
    NodeColumns<Stored>{values - (step > 0 ? 0 : slice_height - node.height), narrow,
                        node.masked ? masks : nullptr, node.width, node.height}
        .add_to(sums, View<const T>{at.x.data + row - bias, at.x.stride});
    const Stored* const inner = values + Offset{node.width} * node.height;
    prefetch_ahead(inner, 128);
    // The loop below would keep the lanes themselves out of the registers.
    HWY_ALIGN T outer[group][slice_height];
    for (int c = 0; c < group; ++c) sums[c].store(outer[c]);
    ECHELON_KEEP_LOOP
    for (int c = 0; c < group; ++c) {
      values = solve_within_node<step>(node, outer[c], inner, reciprocals, at.x[c] + row);
    }
    narrow += node.width;
    masks += node.masked ? node.width : 0;
    reciprocals += node.height;
    row += step * node.height;
    at.ahead += node.height;
  }
}

// The walk of `group` columns through a tile of irregular rows.
template <int group, class T, class Stored>
struct RowWalk {
  const Stored* values;
  const T* reciprocals;
  const std::uint16_t* narrow;
  const LocalIndex* wide;
  View<const T> b;
  View<T> x;
  const T* origin;  // what a near column counts from, for the tile's lowest row

  // operand(c, k) is what entry k multiplies in column c.
  template <class Fetch>
  HWY_INLINE void solve_head(Offset row, Offset length, bool whole, Fetch operand) {
    prefetch_ahead(values, length * sizeof(Stored));
    T sums[group];
    for (int c = 0; c < group; ++c) sums[c] = b[c][row];
    for (Offset k = 0; k < length; ++k) {
      for (int c = 0; c < group; ++c) sums[c] = multiply_add(T{values[k]}, operand(c, k), sums[c]);
    }
    if (whole) {
      const T reciprocal = *reciprocals++;
      for (int c = 0; c < group; ++c) sums[c] = sums[c] * reciprocal;
    }
    for (int c = 0; c < group; ++c) x[c][row] = sums[c];
    values += length;
  }

  HWY_INLINE void solve_near_head(Offset length, bool whole) {
    prefetch_ahead(narrow, 1);
    const T* from = origin + narrow[0];
    solve_head(narrow[0], length, whole,
               [&](int c, Offset k) { return (from + c * x.stride)[narrow[k + 1]]; });
    narrow += length + 1;
  }

  HWY_INLINE void solve_far_head(Offset length, bool whole,
                                 const MixedOperand<T> (&solved)[group]) {
    prefetch_ahead(wide, 1);
    solve_head(*narrow++, length, whole, [&](int c, Offset k) { return solved[c][wide[k]]; });
    wide += length;
  }

  template <int unrolled = 0>
  HWY_INLINE void solve_near_run(TiledPattern::Run run) {
    if constexpr (group > 1 || unrolled > longest_unrolled<T>) {
      for (int left = run.rows; left > 0; --left) solve_near_head(run.length, run.whole);
    } else if (run.length == unrolled) {
      for (int left = run.rows; left > 0; --left) solve_near_head(unrolled, run.whole);
    } else {
      solve_near_run<unrolled + 1>(run);
    }
  }

  HWY_INLINE void take_link(const TiledPattern::Link& link, const T* tile_reciprocals) {
    const T value{*values++};
    const T reciprocal = tile_reciprocals[link.reciprocal];
    const Offset row = link.row;
    const T* operand = origin + row + link.column;
    for (int c = 0; c < group; ++c) {
      const T sum = multiply_add(value, operand[c * x.stride], x[c][row]);
      // A complex product with 1 may change the sign of a zero.
      x[c][row] = is_complex<T> && link.reciprocal == 0 ? sum : sum * reciprocal;
    }
  }
};

template <int group, class T, class Stored>
HWY_NOINLINE void solve_irregular(const TiledTriangle<T, Stored>& a, std::size_t t,
                                  TileVectors<T> at, const T* ghosts, int column, int columns) {
  const TiledPattern::Tile& tile = a.tiles[t];
  const TiledPattern::Tile& next = a.tiles[t + 1];
  MixedOperand<T> solved[group];
  for (int c = 0; c < group; ++c) {
    solved[c] = MixedOperand<T>({at.x[c] - tile.lowest_row, ghosts, a.rows, column + c, columns});
  }
  const T* const reciprocals = a.reciprocals.data() + tile.reciprocal;
  RowWalk<group, T, Stored> walk{a.values.data() + tile.value,
                                 reciprocals + 1,
                                 a.narrow.data() + tile.narrow,
                                 a.wide.data() + tile.wide,
                                 at.b,
                                 at.x,
                                 at.x.data - a.bias()};
  for (const auto run : std::span(a.runs).subspan(tile.run, next.run - tile.run)) {
    if (run.near) {
      walk.solve_near_run(run);
    } else {
      for (int row = 0; row < run.rows; ++row) walk.solve_far_head(run.length, run.whole, solved);
    }
  }

  // The links need few bytes for their time, so the next tile's vectors are asked for among them.
  constexpr Offset line = 64 / sizeof(T);
  const TiledPattern::Link* link = a.links.data() + tile.link;
  const TiledPattern::Link* const end = a.links.data() + next.link;
  for (Offset row = 0; row < next.reciprocal - tile.reciprocal || link < end; row += line) {
    if (row < next.reciprocal - tile.reciprocal) {
      for (int c = 0; c < group; ++c) at.prefetch(c);
      at.ahead += line;
      prefetch_ahead(reciprocals + row, 1);
    }
    prefetch_ahead(walk.values, line * sizeof(Stored));
    prefetch_ahead(link, line * sizeof *link);
    if (end - link >= line) {
      for (Offset k = 0; k < line; ++k) walk.take_link(*link++, reciprocals);
    } else {
      while (link < end) walk.take_link(*link++, reciprocals);
    }
  }
}

// All columns take a tile while it is in cache, so the matrix is read from memory once.
template <class T, class Stored>
void solve_tiles(const TiledTriangle<T, Stored>& a, int wave, View<const T> b, const T* ghosts,
                 View<T> x, int columns, const Sequel* sequel) {
  FinishedRows finished(sequel);
  for (std::size_t t = a.wave_starts[wave]; t < a.wave_starts[wave + 1]; ++t) {
    const TiledPattern::Tile& tile = a.tiles[t];
    const TiledPattern::Tile& next = a.tiles[t + 1];
    for_column_groups<T>(columns, [&](auto group, int c) {
      const TileVectors<T> at{b.from(c).below(tile.lowest_row), x.from(c).below(tile.lowest_row),
                              next.lowest_row - tile.lowest_row, next.reach};
      if (next.node > tile.node) {
        if constexpr (!is_complex<T>) {
          a.side == Triangle::lower ? solve_nodes<1, group()>(a, t, at)
                                    : solve_nodes<-1, group()>(a, t, at);
        }
      } else if (next.slice == tile.slice) {
        solve_irregular<group()>(a, t, at, ghosts, c, columns);
      } else if (a.side == Triangle::lower) {
        solve_slices<1, group()>(a, t, at);
      } else {
        solve_slices<-1, group()>(a, t, at);
      }
    });
    for (LocalIndex f = tile.finished; f < next.finished; ++f) finished.add(a.finished[f]);
  }
  finished.flush();
}

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace echelon {
namespace {

bool suits_single_storage(const Csr<double>& triangle, Triangle side) {
  return split_rows(triangle).all([&](LocalIndex first, LocalIndex end) {
    return is_single_beside_diagonal(triangle, side, first, end);
  });
}

template <class T, class Stored>
class TiledSolve final : public LocalTriangle<T> {
 public:
  TiledSolve(SimdTarget target, const Csr<T>& triangle, const StagedRows& order, int columns)
      : solve_(ECHELON_SIMD_FUNCTION(Solve, target, solve_tiles)),
        waves_(find_waves(triangle, order)),
        parts_(waves_.parts),
        columns_(columns) {
    run_parts(waves_.parts, [&](int part) {
      parts_[part] = tile_triangle<T, Stored>(triangle, order, waves_, part, columns);
    });
    LocalIndex finished = 0;
    for (const TiledPattern& part : parts_) {
      for (const Stretch& rows : part.finished) finished += rows.count;
    }
    finishes_all_blocks_ = finished == triangle.rows();
  }

  void solve_stage(int stage, View<const T> b, const T* ghosts, View<T> x) override {
    for (int wave = waves_.stage_starts[stage]; wave < waves_.stage_starts[stage + 1]; ++wave) {
      const auto take = [&](int part) {
        solve_(parts_[part], wave, b, ghosts, x, columns_, sequel_);
      };
      run_parts(waves_.parts_of(wave), std::cref(take));
    }
  }
  bool refill(const Csr<T>& triangle) override {
    if constexpr (std::is_same_v<Stored, double>) {
      if (suits_single_storage(triangle, parts_.front().side)) return false;
    }
    return all_parts(waves_.parts, [&](int part) { return refill_tiles(parts_[part], triangle); });
  }
  bool set_sequel(const Sequel* sequel) override {
    if (finishes_all_blocks_) sequel_ = sequel;
    return finishes_all_blocks_;
  }
  bool works_in_place() const override { return true; }
  std::int64_t matrix_bytes() const override {
    std::int64_t bytes = 0;
    for (const auto& part : parts_) bytes += part.bytes();
    return bytes;
  }

 private:
  using Solve = void (*)(const TiledTriangle<T, Stored>&, int, View<const T>, const T*, View<T>,
                         int, const Sequel*);

  Solve solve_;
  Waves waves_;
  std::vector<TiledTriangle<T, Stored>> parts_;
  int columns_;
  bool finishes_all_blocks_;  // each on one thread
  const Sequel* sequel_ = nullptr;
};

}  // namespace

template <class T>
std::unique_ptr<LocalTriangle<T>> make_tuned_triangle(SimdTarget target, const Csr<T>& triangle,
                                                      const StagedRows& order, int columns) {
  if constexpr (std::is_same_v<T, double>) {
    if (suits_single_storage(triangle, order.side)) {
      return std::make_unique<TiledSolve<T, float>>(target, triangle, order, columns);
    }
  }
  return std::make_unique<TiledSolve<T, T>>(target, triangle, order, columns);
}

#define INSTANTIATE(T)                                                                      \
  template std::unique_ptr<LocalTriangle<T>> make_tuned_triangle(SimdTarget, const Csr<T>&, \
                                                                 const StagedRows&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
#endif
