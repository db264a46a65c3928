// The product with a SlicedMatrix, which states its bytes for each entry.

#include <utility>

#include "solvers/cpu/finished_rows.hpp"
#include "solvers/cpu/simd_dispatch.hpp"
#include "solvers/cpu/sliced_matrix.hpp"
#include "solvers/cpu/tuned_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/tuned_product.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "solvers/cpu/row_lanes.hpp"
#include "solvers/cpu/slice_lanes.hpp"

#if ECHELON_TUNED_TARGET
HWY_BEFORE_NAMESPACE();
namespace echelon::HWY_NAMESPACE {

// How many bytes ahead x and y are asked for, by all columns of a group together.
constexpr std::size_t vector_lead = 1024;

// A shorter x stays in cache, where asking for its entries only costs instructions.
constexpr std::size_t fewest_prefetched_bytes = std::size_t{2} << 20U;

// Near rows up to this length get a loop of their own, fully unrolled.
template <class T, int group>
constexpr int longest_unrolled_row = is_complex<T> || group > 1 ? 0 : 6;

template <class T>
struct Cursor {
  const T* values;
  const LocalIndex* wide;
  const std::uint16_t* narrow;
  const std::uint8_t* masks;
  const LocalIndex* diagonals = nullptr;  // of the slice in hand
};

// Computes `group` columns, which are `stride` apart in x. x_at(offset) is where the first one's
// operands for a diagonal stand.
template <bool masked, int group, class T, class Locate>
HWY_INLINE void multiply_slice(const Cursor<T>& at, SlicedPattern::Slice slice, Locate x_at,
                               Offset stride, View<T> y) {
  using Lanes = SliceLanes<T>;
  Lanes sums[group];
  for (Lanes& sum : sums) sum = Lanes::zeros();
  Offset d = 0;
  if constexpr (!is_complex<T> && group == 1) {
    const Offset stored = (slice.width - slice.mirrored) * slice_height;
    for (const LocalIndex* source = at.diagonals + slice.width; d < slice.mirrored;
         ++d, source += 2) {
      const LocalIndex offset = at.diagonals[d];
      __builtin_prefetch(at.values + source[1] + 2 * stored);
      const Lanes diagonal =
          Lanes::splice(at.values + source[0], at.values + source[1], offset & (slice_height - 1));
      sums[0].template add<masked>(diagonal, x_at(offset), masked ? at.masks + d : nullptr);
    }
  }
  for (const T* values = at.values; d < slice.width; ++d, values += slice_height) {
    prefetch_ahead(values, slice_height * sizeof(T));
    const Lanes diagonal = Lanes::load(values);
    const T* x = x_at(at.diagonals[d]);
    for (int c = 0; c < group; ++c)
      sums[c].template add<masked>(diagonal, x + c * stride, masked ? at.masks + d : nullptr);
  }
  for (int c = 0; c < group; ++c) sums[c].store(y[c]);
}

// A window's rows come in the order of their lengths, which defeats the processor's prefetcher. So
// each asks for one entry of the next window's x and y, in order.
struct Lookahead {
  Offset in_x;
  Offset in_y;
};

template <int group, class T>
HWY_INLINE void multiply_node(Cursor<T>& at, SlicedPattern::NodeShape node, View<const T> x,
                              View<T> y, Lookahead& ahead) {
  SliceLanes<T> sums[group];
  for (SliceLanes<T>& sum : sums) sum = SliceLanes<T>::zeros();
  NodeColumns<T>{at.values, at.narrow, node.masked ? at.masks : nullptr, node.width, node.height}
      .add_to(sums, x.below(*at.wide++));
  for (int c = 0; c < group; ++c) {
    sums[c].store_first(node.height, y[c] + node.row);
    __builtin_prefetch(x[c] + ahead.in_x, 0, 2);
    __builtin_prefetch(y[c] + ahead.in_y, 1, 2);
  }
  at.values += node.width * node.height;
  at.narrow += node.width;
  at.masks += node.masked ? node.width : 0;
  ahead = {ahead.in_x + node.height, ahead.in_y + node.height};
}

// For a node without masks beside one that has them.
constexpr auto full_masks = [] {
  std::array<std::uint8_t, 256> masks{};
  masks.fill(Diagonals::all_rows);
  return masks;
}();

// In single precision one node's chain of additions would set the pace, so two go side by side.
// Both are near, and `masked` if either is.
template <bool masked, class T>
HWY_INLINE void multiply_node_pair(Cursor<T>& at, SlicedPattern::NodeShape one,
                                   SlicedPattern::NodeShape other, const T* x, T* y,
                                   Lookahead& ahead) {
  using Lanes = SliceLanes<T>;
  struct Chain {
    const T* values;
    const std::uint16_t* offsets;
    const std::uint8_t* masks;
    const T* origin;
    Offset height;
    Lanes sums = Lanes::zeros();

    HWY_INLINE void add(Offset d) {
      sums.template add_times<masked>(Lanes::load(values), origin[offsets[d]], masks + d);
      values += height;
    }
  };
  const auto take_masks = [&at](SlicedPattern::NodeShape node) {
    return masked && node.masked ? std::exchange(at.masks, at.masks + node.width)
                                 : full_masks.data();
  };
  Chain first{at.values, at.narrow, take_masks(one), x + at.wide[0], one.height};
  Chain second{at.values + one.width * one.height, at.narrow + one.width, take_masks(other),
               x + at.wide[1], other.height};
  if constexpr (masked) prefetch_ahead(at.masks, 128, 512);
  prefetch_ahead(at.narrow, 192, 1024);
  const Offset common = std::min(one.width, other.width);
  for (Offset d = 0; d < common; ++d) {
    prefetch_ahead(at.values + d * (first.height + second.height), 1);
    first.add(d);
    second.add(d);
  }
  for (Offset d = common; d < one.width; ++d) {
    prefetch_ahead(at.values + d * first.height + common * second.height, 1);
    first.add(d);
  }
  for (Offset d = common; d < other.width; ++d) {
    prefetch_ahead(second.values, 1);
    second.add(d);
  }
  first.sums.store_first(one.height, y + one.row);
  second.sums.store_first(other.height, y + other.row);
  __builtin_prefetch(x + ahead.in_x, 0, 2);
  __builtin_prefetch(y + ahead.in_y, 1, 2);
  at.values = second.values;
  at.narrow += one.width + other.width;
  at.wide += 2;
  ahead = {ahead.in_x + one.height + other.height, ahead.in_y + one.height + other.height};
}

template <bool masked, class T, class X>
HWY_INLINE void multiply_far_node(const Cursor<T>& at, SlicedPattern::NodeShape node, const X x,
                                  T* y) {
  SliceLanes<T> sums = SliceLanes<T>::zeros();
  prefetch_ahead(at.wide, node.width * sizeof(LocalIndex), 1024);
  const T* values = at.values;
  for (Offset d = 0; d < node.width; ++d, values += node.height) {
    prefetch_ahead(values, 1);
    sums.template add_times<masked>(SliceLanes<T>::load(values), x[at.wide[d]],
                                    masked ? at.masks + d : nullptr);
  }
  sums.store_first(node.height, y + node.row);
}

// x_of(c) is the operand of the group's column c.
template <bool boundary, int group, class T, class Column>
HWY_NOINLINE HWY_FLATTEN void multiply_nodes(Cursor<T>& cursor,
                                             std::span<const SlicedPattern::NodeShape> nodes,
                                             View<const T> x, Column x_of, View<T> y,
                                             Lookahead& lookahead) {
  Cursor<T> at = cursor;
  Lookahead ahead = lookahead;
  for (std::size_t n = 0; n < nodes.size(); ++n) {
    const SlicedPattern::NodeShape node = nodes[n];
    if (boundary || !node.near) {
      ECHELON_KEEP_LOOP
      for (int c = 0; c < group; ++c) {
        if (node.masked) {
          multiply_far_node<true>(at, node, x_of(c), y[c]);
        } else {
          multiply_far_node<false>(at, node, x_of(c), y[c]);
        }
      }
      at.values += node.width * node.height;
      at.wide += node.width;
      at.masks += node.masked ? node.width : 0;
    } else if (group == 1 && sizeof(T) == 4 && n + 1 < nodes.size() && nodes[n + 1].near) {
      const SlicedPattern::NodeShape other = nodes[++n];
      if (node.masked || other.masked) {
        multiply_node_pair<true>(at, node, other, x.data, y.data, ahead);
      } else {
        multiply_node_pair<false>(at, node, other, x.data, y.data, ahead);
      }
    } else {
      multiply_node<group>(at, node, x, y, ahead);
    }
  }
  cursor = at;
  lookahead = ahead;
}

// Takes `count` rows and `group` columns together, so that their chains of additions overlap.
template <int count, int group, class T>
HWY_INLINE void multiply_near_rows(Cursor<T>& at, Offset length, View<const T> x, View<T> y) {
  const T* origin[count];
  for (int r = 0; r < count; ++r) origin[r] = x.data + at.wide[r];
  RowLanes<T, count> sums[group];
  for (int c = 0; c < group; ++c) {
    sums[c].add(at.values, [&](int r) { return origin[r][c * x.stride]; });
  }
  const auto add = [&](Offset k) HWY_ATTR {
    const NarrowIndices<count> columns(at.narrow + k);
    for (int c = 0; c < group; ++c) {
      sums[c].add(at.values + k,
                  [&](int r) HWY_ATTR { return (origin[r] + columns[r])[c * x.stride]; });
    }
  };
  prefetch_ahead(at.values, count * sizeof(T));
  prefetch_ahead(at.narrow, length > 8 ? 128 : 1);
  Offset k = count;
  for (; k + count < count * length; k += 2 * count) {
    prefetch_ahead(at.values + k + count, 2 * count * sizeof(T));
    add(k);
    add(k + count);
  }
  if (k < count * length) add(k);
  const NarrowIndices<count> places(at.narrow);
  for (int c = 0; c < group; ++c) {
    for (int r = 0; r < count; ++r) y[c][places[r]] = sums[c][r];
  }
  at.values += count * length;
  at.narrow += count * length;
  at.wide += count;
}

template <int group, int unrolled = 1, class T>
HWY_INLINE void multiply_near_fours(Cursor<T>& at, SlicedPattern::Bundle bundle, View<const T> x,
                                    View<T> y, Lookahead& ahead) {
  constexpr bool any_length = unrolled > longest_unrolled_row<T, group>;
  if constexpr (!any_length) {
    if (bundle.length != unrolled) {
      return multiply_near_fours<group, unrolled + 1>(at, bundle, x, y, ahead);
    }
  }
  for (int left = bundle.rows / interleaved_rows; left > 0; --left) {
    multiply_near_rows<interleaved_rows, group>(at, any_length ? bundle.length : unrolled, x, y);
    for (int c = 0; c < group; ++c) {
      __builtin_prefetch(x[c] + ahead.in_x, 0, 2);
      __builtin_prefetch(y[c] + ahead.in_y, 1, 2);
    }
    ahead = {ahead.in_x + interleaved_rows, ahead.in_y + interleaved_rows};
  }
}

// Apart from the other formats, whose variables would crowd the registers.
template <int group, class T>
HWY_NOINLINE HWY_FLATTEN void multiply_near_bundles(Cursor<T> at,
                                                    std::span<const SlicedPattern::Bundle> bundles,
                                                    View<const T> x, View<T> y, Lookahead ahead) {
  for (const auto bundle : bundles) {
    multiply_near_fours<group>(at, bundle, x, y, ahead);
    const int rest = bundle.rows % interleaved_rows;
    if (rest >= 2) multiply_near_rows<2, group>(at, bundle.length, x, y);
    if (rest % 2 == 1) multiply_near_rows<1, group>(at, bundle.length, x, y);
    ahead = {ahead.in_x + rest, ahead.in_y + rest};
  }
}

template <bool prefetches, int count, class T, class X>
HWY_INLINE void multiply_far_rows(Cursor<T>& at, Offset length, const X x, T* y) {
  RowLanes<T, count> sums;
  for (Offset k = 0; k < count * length; k += count) {
    prefetch_ahead(at.values + k, 1);
    prefetch_ahead(at.wide + k, 1);
    sums.add(at.values + k, [&](int r) {
      // The next rows' columns follow, so the misses overlap across the ends of rows.
      if constexpr (prefetches) __builtin_prefetch(x + at.wide[k + r + SlicedPattern::far_lead]);
      return x[at.wide[k + r]];
    });
  }
  for (int r = 0; r < count; ++r) y[at.narrow[r]] = sums[r];
  at.values += count * length;
  at.wide += count * length;
  at.narrow += count;
}

// Takes a copy of the cursor, since each column walks the bundle anew.
template <bool prefetches, int count = interleaved_rows, class T, class X>
HWY_INLINE void multiply_far_bundle(Cursor<T> at, SlicedPattern::Bundle bundle, const X x, T* y) {
  for (; bundle.rows >= count; bundle.rows -= count) {
    multiply_far_rows<prefetches, count>(at, bundle.length, x, y);
  }
  if constexpr (count > 1) multiply_far_bundle<prefetches, count / 2>(at, bundle, x, y);
}

// Both arrays may be overread.
template <class T>
HWY_INLINE T sum_of_chunk(const T* values, const T* operands, int count) {
  HWY_ALIGN T lanes[lane_count];
  using Lanes = SliceLanes<T>;
  constexpr int parts = lane_count / slice_height;
  Lanes sums[parts];
  for (Lanes& sum : sums) sum = Lanes::zeros();
  int k = 0;
  for (; k + lane_count <= count; k += lane_count) {
    prefetch_ahead(values + k, lane_count * sizeof(T));
    for (int p = 0; p < parts; ++p) {
      const int first = k + p * slice_height;
      sums[p].template add<false>(Lanes::load(values + first), operands + first, nullptr);
    }
  }
  prefetch_ahead(values + k, lane_count * sizeof(T));
#pragma GCC unroll 4
  for (int p = 0; p < parts; ++p, k += slice_height) {
    if (k < count) {
      const auto mask = static_cast<std::uint8_t>((1U << std::min(count - k, slice_height)) - 1);
      sums[p].template add<true>(Lanes::load(values + k), operands + k, &mask);
    }
    sums[p].store(lanes + p * slice_height);
  }
  return fold_lanes(lanes);
}

// The operands are gathered once for all rows, a chunk at a time.
template <class T, class X>
HWY_NOINLINE HWY_FLATTEN void multiply_long_bundle(Cursor<T> at, SlicedPattern::Bundle bundle,
                                                   const X x, T* y) {
  HWY_ALIGN T operands[row_chunk + slice_height];
  for (Offset first = 0; first < bundle.length; first += row_chunk) {
    const auto count = static_cast<int>(std::min<Offset>(row_chunk, bundle.length - first));
    prefetch_ahead(at.wide + first, count * sizeof(LocalIndex));
    for (int k = 0; k < count; ++k) operands[k] = x[at.wide[first + k]];
    SliceLanes<T>::zeros().store(operands + count);
    for (Offset r = 0; r < bundle.rows; ++r) {
      const T sum = sum_of_chunk(at.values + r * bundle.length + first, operands, count);
      y[at.narrow[r]] = first == 0 ? sum : y[at.narrow[r]] + sum;
    }
  }
}

// `operand` is the first column of the group, and `stride` leads to the next. Unless `boundary`,
// any ghosts follow the own entries in one array.
template <bool boundary, int group, class T>
HWY_NOINLINE HWY_FLATTEN void multiply_window(const SlicedMatrix<T>& matrix, const SlicedPattern& a,
                                              std::size_t w, const Operand<T> operand,
                                              Offset stride, View<T> y) {
  const SlicedPattern::Window window = a.windows[w];
  const SlicedPattern::Window& next = a.windows[w + 1];
  Cursor<T> at{matrix.values.data() + window.value, a.wide.data() + window.wide,
               a.narrow.data() + window.narrow, a.masks.data() + window.mask};
  const View<const T> x{operand.own, stride};
  y = y.below(window.first_row);
  for (const auto slice : std::span(a.slices).subspan(window.slice, next.slice - window.slice)) {
    if (!slice.repeats) {
      prefetch_ahead(at.wide, (slice.width + 2 * slice.mirrored) * sizeof(LocalIndex), 1024);
      at.diagonals = std::exchange(at.wide, at.wide + slice.width + 2 * slice.mirrored);
    }
    const Offset row = window.first_row + slice.row;
    const auto x_at = [&operand, row](Offset offset) {
      const Offset ghost = row + offset - operand.own_count;
      return boundary && ghost >= 0 ? operand.ghosts + ghost : operand.own + row + offset;
    };
    for (int c = 0; c < group && slice.width > 0; ++c) {
      // The last diagonal is the one that reaches x first.
      prefetch_ahead(x_at(at.diagonals[slice.width - 1]) + c * stride, 1, vector_lead / group);
      prefetch_ahead(y[c] + slice.row, 1, vector_lead / group);
    }
    if (slice.masked) {
      multiply_slice<true, group>(at, slice, x_at, stride, y.below(slice.row));
      at.masks += slice.width;
    } else {
      multiply_slice<false, group>(at, slice, x_at, stride, y.below(slice.row));
    }
    at.values += (slice.width - slice.mirrored) * slice_height;
  }
  Lookahead ahead{window.front, SlicedPattern::window_rows};
  const auto x_of = [&](int c) {
    if constexpr (boundary) {
      return MixedOperand<T>(operand);
    } else {
      return x[c];
    }
  };
  if constexpr (!is_complex<T>) {
    const auto nodes = std::span(a.nodes).subspan(window.node, next.node - window.node);
    if (!nodes.empty()) multiply_nodes<boundary, group>(at, nodes, x, x_of, y, ahead);
  }
  // The far and long bundles come first.
  const bool prefetches = matrix.own_columns * sizeof(T) * group >= fewest_prefetched_bytes;
  auto bundles = std::span(a.bundles).subspan(window.bundle, next.bundle - window.bundle);
  for (; !bundles.empty() && !bundles.front().near; bundles = bundles.subspan(1)) {
    const SlicedPattern::Bundle bundle = bundles.front();
    ECHELON_KEEP_LOOP
    for (int c = 0; c < group; ++c) {
      if (bundle.is_long()) {
        multiply_long_bundle(at, bundle, x_of(c), y[c]);
      } else if (!boundary && prefetches) {
        multiply_far_bundle<!boundary>(at, bundle, x_of(c), y[c]);
      } else {
        multiply_far_bundle<false>(at, bundle, x_of(c), y[c]);
      }
    }
    at.values += Offset{bundle.rows} * bundle.length;
    at.wide += Offset{bundle.is_long() ? 1 : bundle.rows} * bundle.length;
    at.narrow += bundle.rows;
  }
  if (!boundary && !bundles.empty()) multiply_near_bundles<group>(at, bundles, x, y, ahead);
}

// All columns take a window while it is in cache, so the matrix is read from memory once.
template <class T>
void multiply_rows(const SlicedMatrix<T>& a, bool have_ghosts, View<const T> x, const T* ghosts,
                   View<T> y, int columns, const Sequel* sequel) {
  const auto operand = [&](int c) { return Operand<T>{x[c], ghosts, a.own_columns, c, columns}; };
  FinishedRows finished(sequel);
  for (std::size_t v = 0; v < (have_ghosts ? a.visits.size() : a.early_visits); ++v) {
    const LocalIndex w = a.visits[v];
    const bool reads_ghosts = a.boundary.has_rows_in(w);
    const bool does_interior = have_ghosts == (v >= a.early_visits);
    const bool does_boundary = have_ghosts && reads_ghosts;
    for_column_groups<T>(does_interior ? columns : 0, [&](auto group, int c) {
      multiply_window<false, group()>(a, a.interior, w, operand(c), x.stride, y.from(c));
    });
    for (int c = 0; does_boundary && c < columns; ++c) {
      if (a.joined_columns > 0) {
        multiply_window<false, 1>(a, a.boundary, w, operand(c), x.stride, y.from(c));
      } else {
        multiply_window<true, 1>(a, a.boundary, w, operand(c), x.stride, y.from(c));
      }
    }
    if (reads_ghosts ? does_boundary : does_interior) {
      const LocalIndex first = a.interior.windows[w].first_row;
      finished.add({first, std::min(SlicedPattern::window_rows, a.end_row - first)});
    }
  }
  finished.flush();
}

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace echelon {

template <class T>
BandMultiplier<T> tuned_band_multiplier(SimdTarget target) {
  return ECHELON_SIMD_FUNCTION(BandMultiplier<T>, target, multiply_rows<T>);
}

#define INSTANTIATE(T) template BandMultiplier<T> tuned_band_multiplier<T>(SimdTarget);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
#endif
