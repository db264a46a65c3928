// The product with a SlicedMatrix, which states its bytes for each entry.

#include <utility>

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

template <int count, class T, class X>
HWY_INLINE void multiply_far_rows(Cursor<T>& at, Offset length, const X x, T* y) {
  const auto operand = [&](Offset k) {
    // The next rows' columns follow, so the misses overlap across the ends of rows.
    if constexpr (std::is_pointer_v<X>) {
      __builtin_prefetch(x + at.wide[k + SlicedPattern::far_lead]);
    }
    return x[at.wide[k]];
  };
  if constexpr (count == 1) {
    prefetch_ahead(at.values, length * sizeof(T));
    prefetch_ahead(at.wide, 1);
    y[*at.narrow] = row_product(at.values, static_cast<LocalIndex>(length), operand);
  } else {
    RowLanes<T, count> sums;
    for (Offset k = 0; k < count * length; k += count) {
      prefetch_ahead(at.values + k, 1);
      prefetch_ahead(at.wide + k, 1);
      sums.add(at.values + k, [&](int r) { return operand(k + r); });
    }
    for (int r = 0; r < count; ++r) y[at.narrow[r]] = sums[r];
  }
  at.values += count * length;
  at.wide += count * length;
  at.narrow += count;
}

// Takes a copy of the cursor, since each column walks the bundle anew.
template <int count = interleaved_rows, class T, class X>
HWY_INLINE void multiply_far_bundle(Cursor<T> at, SlicedPattern::Bundle bundle, const X x, T* y) {
  for (; bundle.rows >= count && (count == 1 || bundle.length <= longest_chained_row);
       bundle.rows -= count) {
    multiply_far_rows<count>(at, bundle.length, x, y);
  }
  if constexpr (count > 1) multiply_far_bundle<count / 2>(at, bundle, x, y);
}

// `operand` is the first column of the group, and `stride` leads to the next.
template <bool boundary, int group, class T>
HWY_NOINLINE HWY_FLATTEN void multiply_window(const SlicedMatrix<T>& matrix, std::size_t w,
                                              const Operand<T> operand, Offset stride, View<T> y) {
  const SlicedPattern& a = boundary ? matrix.boundary : matrix.interior;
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
  if constexpr (!boundary && !is_complex<T>) {
    for (const auto node : std::span(a.nodes).subspan(window.node, next.node - window.node)) {
      multiply_node<group>(at, node, x, y, ahead);
    }
  }
  // The far bundles come first.
  auto bundles = std::span(a.bundles).subspan(window.bundle, next.bundle - window.bundle);
  for (; !bundles.empty() && !bundles.front().near; bundles = bundles.subspan(1)) {
    const SlicedPattern::Bundle bundle = bundles.front();
    if constexpr (boundary) {
      multiply_far_bundle(at, bundle, MixedOperand<T>(operand), y.data);
    } else {
      ECHELON_KEEP_LOOP
      for (int c = 0; c < group; ++c) multiply_far_bundle(at, bundle, x[c], y[c]);
    }
    at.values += Offset{bundle.rows} * bundle.length;
    at.wide += Offset{bundle.rows} * bundle.length;
    at.narrow += bundle.rows;
  }
  if (!boundary && !bundles.empty()) multiply_near_bundles<group>(at, bundles, x, y, ahead);
}

// All columns take a window while it is in cache, so the matrix is read from memory once.
template <class T>
void multiply_rows(const SlicedMatrix<T>& a, bool have_ghosts, View<const T> x, const T* ghosts,
                   View<T> y, int columns, const Sequel* sequel) {
  const auto operand = [&](int c) { return Operand<T>{x[c], ghosts, a.own_columns, c, columns}; };
  for (std::size_t v = 0; v < (have_ghosts ? a.visits.size() : a.early_visits); ++v) {
    const LocalIndex w = a.visits[v];
    const bool reads_ghosts = a.boundary.has_rows_in(w);
    const bool does_interior = have_ghosts == (v >= a.early_visits);
    const bool does_boundary = have_ghosts && reads_ghosts;
    for_column_groups<T>(does_interior ? columns : 0, [&](auto group, int c) {
      multiply_window<false, group()>(a, w, operand(c), x.stride, y.from(c));
    });
    for (int c = 0; does_boundary && c < columns; ++c) {
      multiply_window<true, 1>(a, w, operand(c), x.stride, y.from(c));
    }
    if (sequel != nullptr && (reads_ghosts ? does_boundary : does_interior)) {
      const LocalIndex first = a.interior.windows[w].first_row;
      (*sequel)({first, std::min(SlicedPattern::window_rows, a.rows - first)});
    }
  }
}

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace echelon {
namespace {

template <class T>
class SlicedProduct final : public LocalProduct<T> {
 public:
  SlicedProduct(SimdTarget target, const Csr<T>& matrix, int columns)
      : multiply_(ECHELON_SIMD_FUNCTION(Multiply, target, multiply_rows<T>)),
        a_(slice_matrix(matrix, columns)),
        columns_(columns) {}

  void interior(View<const T> x, View<T> y) override {
    multiply_(a_, false, x, nullptr, y, columns_, sequel_);
  }
  void boundary(View<const T> x, const T* ghosts, View<T> y) override {
    multiply_(a_, true, x, ghosts, y, columns_, sequel_);
  }
  bool refill(const Csr<T>& matrix) override { return refill_slices(a_, matrix); }
  bool set_sequel(const Sequel* sequel) override {
    sequel_ = sequel;
    return true;
  }
  std::int64_t matrix_bytes() const override { return a_.bytes(); }

 private:
  using Multiply = void (*)(const SlicedMatrix<T>&, bool, View<const T>, const T*, View<T>, int,
                            const Sequel*);

  Multiply multiply_;
  SlicedMatrix<T> a_;
  int columns_;
  const Sequel* sequel_ = nullptr;
};

}  // namespace

template <class T>
std::unique_ptr<LocalProduct<T>> make_tuned_product(SimdTarget target, const Csr<T>& matrix,
                                                    int columns) {
  return std::make_unique<SlicedProduct<T>>(target, matrix, columns);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<LocalProduct<T>> make_tuned_product(SimdTarget, const Csr<T>&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
#endif
