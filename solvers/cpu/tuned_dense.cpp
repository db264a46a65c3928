// DenseKernels, for each SIMD target and as plain loops.

#include <algorithm>
#include <cstring>

#include "solvers/cpu/dense_kernels.hpp"
#include "solvers/cpu/simd_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/tuned_dense.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if ECHELON_TUNED_TARGET
HWY_BEFORE_NAMESPACE();
namespace echelon::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A tile of C is three vectors high, so that its twelve sums, A and b fill sixteen registers.
constexpr int tile_vectors = 3;
// So many rows of A stay in the second cache while all of B passes.
constexpr LocalIndex cached_rows = 192;

template <class F>
constexpr int lanes_of = HWY_LANES(Real<F>);
template <class F>
constexpr int tile_rows = tile_vectors* lanes_of<F> / parts_of<F>;

// One tile, as real numbers. Only `last_lanes` of its lowest vector are C's.
template <class F, int vectors, int columns>
HWY_INLINE void subtract_tile(const DenseUpdate<F>& u, const Real<F>* a, const Real<F>* b,
                              Real<F>* c, int last_lanes) {
  using R = Real<F>;
  constexpr int parts = parts_of<F>;
  constexpr int lanes = lanes_of<F>;
  const hn::ScalableTag<R> d;
  const Offset a_step = u.a.step * parts;
  const Offset b_step = u.b.step * parts;
  const Offset c_step = u.c_step * parts;
  hn::Vec<decltype(d)> sums[columns][vectors];
  for (int j = 0; j < columns; ++j) {
    for (int v = 0; v < vectors; ++v) sums[j][v] = hn::LoadU(d, c + j * c_step + v * lanes);
    for (int v = 0; v < vectors; v += std::max<int>(64 / sizeof(R) / lanes, 1)) {
      __builtin_prefetch(c + j * c_step + (vectors + v + 1) * lanes - 1, 1);
    }
  }
  const auto signs = hn::OddEven(hn::Set(d, u.conjugates ? R{0} : R{-0.0}),
                                 hn::Set(d, u.conjugates ? R{-0.0} : R{0}));
#pragma GCC unroll 2
  for (int k = u.depth; k > 0; --k, a += a_step, b += b_step) {
    hn::Vec<decltype(d)> left[vectors];
    for (int v = 0; v < vectors; ++v) left[v] = hn::LoadU(d, a + v * lanes);
    for (int j = 0; j < columns; ++j) {
      const auto right = hn::Set(d, b[j * parts]);
      for (int v = 0; v < vectors; ++v) sums[j][v] = hn::NegMulAdd(left[v], right, sums[j][v]);
    }
    if constexpr (is_complex<F>) {
      for (int v = 0; v < vectors; ++v) left[v] = hn::Xor(hn::Reverse2(d, left[v]), signs);
      for (int j = 0; j < columns; ++j) {
        const auto right = hn::Set(d, b[j * parts + 1]);
        for (int v = 0; v < vectors; ++v) sums[j][v] = hn::MulAdd(left[v], right, sums[j][v]);
      }
    }
  }
  for (int j = 0; j < columns; ++j) {
    R* const last = c + j * c_step + (vectors - 1) * lanes;
    for (int v = 0; v + 1 < vectors; ++v) hn::StoreU(sums[j][v], d, c + j * c_step + v * lanes);
    auto lowest = sums[j][vectors - 1];
    if (last_lanes < lanes)
      lowest = hn::IfThenElse(hn::FirstN(d, last_lanes), lowest, hn::LoadU(d, last));
    hn::StoreU(lowest, d, last);
  }
}

template <class F, int columns>
HWY_NOINLINE void subtract_strip(const DenseUpdate<F>& update, LocalIndex first, LocalIndex end,
                                 int column) {
  using R = Real<F>;
  constexpr int lanes = lanes_of<F>;
  const DenseUpdate<F> u = update;
  const auto* b = reinterpret_cast<const R*>(u.b.from_row(column).data);
  for (LocalIndex row = first; row < end; row += tile_rows<F>) {
    const auto* a = reinterpret_cast<const R*>(u.a.from_row(row).data);
    auto* c = reinterpret_cast<R*>(u.c + column * u.c_step + row);
    const int left = std::min(end - row, tile_rows<F>) * parts_of<F>;
    if (left > 2 * lanes) {
      subtract_tile<F, 3, columns>(u, a, b, c, left - 2 * lanes);
    } else if (left > lanes) {
      subtract_tile<F, 2, columns>(u, a, b, c, left - lanes);
    } else {
      subtract_tile<F, 1, columns>(u, a, b, c, left);
    }
  }
}

template <class F>
void subtract_dense(const DenseUpdate<F>& u) {
  if (u.depth == 0) return;
  constexpr std::array strips{subtract_strip<F, 1>, subtract_strip<F, 2>, subtract_strip<F, 3>,
                              subtract_strip<F, strip_columns>};
  for (LocalIndex top = 0; top < u.rows; top += cached_rows) {
    const LocalIndex end = std::min(u.rows, top + cached_rows);
    for (int column = 0; column < u.columns; column += strip_columns) {
      const LocalIndex first = u.lower ? std::max(top, column - column % tile_rows<F>) : top;
      strips[std::min(u.columns - column, strip_columns) - 1](u, first, end, column);
    }
  }
}

// Eight columns at a time, which the hardware can prefetch.
template <class F, int strip>
HWY_INLINE void pack_strips(Tall<F> from, LocalIndex rows, int depth, F* to) {
  for (int first = 0; first < depth; first += 8) {
    const int end = std::min(first + 8, depth);
    LocalIndex row = 0;
    for (; row + strip <= rows; row += strip) {
      for (int k = first; k < end; ++k) {
        std::memcpy(to + Offset{row} * depth + k * strip, from.data + k * from.step + row,
                    strip * sizeof(F));
      }
    }
    for (int k = first; k < end && row < rows; ++k) {
      F* const out = to + Offset{row} * depth + k * strip;
      std::fill(std::copy_n(from.data + k * from.step + row, rows - row, out), out + strip, F{});
    }
  }
}

template <class F>
void pack_dense(Tall<F> from, LocalIndex rows, int depth, int strip, F* to) {
  if (strip == strip_columns) return pack_strips<F, strip_columns>(from, rows, depth, to);
  pack_strips<F, tile_rows<F>>(from, rows, depth, to);
}

template <class F>
bool scale_dense(const F* x, LocalIndex count, F factor, F* out, Real<F> limit) {
  using R = Real<F>;
  const hn::ScalableTag<R> d;
  constexpr int step = lanes_of<F> / parts_of<F>;
  const auto real_factor = hn::Set(d, real_part(factor));
  const auto crossed =
      hn::OddEven(hn::Set(d, imaginary_part(factor)), hn::Set(d, -imaginary_part(factor)));
  auto within = hn::FirstN(d, lanes_of<F>);
  LocalIndex i = 0;
  for (; i + step <= count; i += step) {
    const auto given = hn::LoadU(d, reinterpret_cast<const R*>(x + i));
    auto product = hn::Mul(given, real_factor);
    if constexpr (is_complex<F>) product = hn::MulAdd(hn::Reverse2(d, given), crossed, product);
    within = hn::And(within, hn::Le(hn::Abs(product), hn::Set(d, limit)));
    hn::StoreU(product, d, reinterpret_cast<R*>(out + i));
  }
  bool rest_within = true;
  ECHELON_KEEP_LOOP
  for (; i < count; ++i) {
    out[i] = factor * x[i];
    rest_within &=
        std::fabs(real_part(out[i])) <= limit && std::fabs(imaginary_part(out[i])) <= limit;
  }
  return rest_within && hn::AllTrue(d, within);
}

template <class F>
void scatter_dense(const F* x, const LocalIndex* places, LocalIndex count, F* y,
                   LocalIndex origin) {
  using R = Real<F>;
  const hn::ScalableTag<R> d;
  constexpr int step = lanes_of<F> / parts_of<F>;
  const auto add = [&](LocalIndex at) HWY_ATTR {
    F& sum = y[Offset{places[at]} - origin];
    sum = sum + x[at];
  };
  LocalIndex i = 0;
  for (; i + step <= count; i += step) {
    if (places[i + step - 1] - places[i] == step - 1) {
      auto* const run = reinterpret_cast<R*>(y + (places[i] - origin));
      hn::StoreU(hn::Add(hn::LoadU(d, run), hn::LoadU(d, reinterpret_cast<const R*>(x + i))), d,
                 run);
      continue;
    }
    for (int k = 0; k < step; ++k) add(i + k);
  }
  ECHELON_KEEP_LOOP
  for (; i < count; ++i) add(i);
}

template <class F>
DenseKernels<F> tuned_dense_kernels() {
  return {tile_rows<F>, subtract_dense<F>, pack_dense<F>, scale_dense<F>, scatter_dense<F>};
}

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace echelon {
namespace {

template <class F>
F subtract_product(F c, F a, F b, bool conjugates) {
  if constexpr (is_complex<F>) {
    const Real<F> crossed = conjugates ? -b.im : b.im;
    return {multiply_add(a.im, crossed, multiply_add(-a.re, b.re, c.re)),
            multiply_add(-a.re, crossed, multiply_add(-a.im, b.re, c.im))};
  } else {
    return multiply_add(-a, b, c);
  }
}

// A strip has one row, and that of B is read as if it had four.
template <class F>
void subtract_plainly(const DenseUpdate<F>& u) {
  for (int j = 0; j < u.columns; ++j) {
    const F* b = u.b.from_row(j - j % strip_columns).data + j % strip_columns;
    for (int k = 0; k < u.depth; ++k) {
      for (LocalIndex i = u.lower ? j : 0; i < u.rows; ++i) {
        F& c = u.c[j * u.c_step + i];
        c = subtract_product(c, u.a.from_row(i).data[k * u.a.step], b[k * u.b.step], u.conjugates);
      }
    }
  }
}

template <class F>
void pack_plainly(Tall<F> from, LocalIndex rows, int depth, int strip, F* to) {
  for (int k = 0; k < depth; ++k) {
    for (Offset i = 0; i < rows; ++i) {
      to[(i - i % strip) * depth + k * strip + i % strip] = from.data[k * from.step + i];
    }
  }
}

template <class F>
bool scale_plainly(const F* x, LocalIndex count, F factor, F* out, Real<F> limit) {
  std::transform(x, x + count, out, [factor](F entry) { return factor * entry; });
  return std::all_of(out, out + count, [limit](F entry) {
    return std::fabs(real_part(entry)) <= limit && std::fabs(imaginary_part(entry)) <= limit;
  });
}

template <class F>
void scatter_plainly(const F* x, const LocalIndex* places, LocalIndex count, F* y,
                     LocalIndex origin) {
  for (LocalIndex i = 0; i < count; ++i) y[places[i] - origin] = y[places[i] - origin] + x[i];
}

}  // namespace

template <class F>
DenseKernels<F> dense_kernels(SimdTarget target) {
  if (target == SimdTarget::scalar) {
    return {1, subtract_plainly<F>, pack_plainly<F>, scale_plainly<F>, scatter_plainly<F>};
  }
  using Make = DenseKernels<F> (*)();
  return ECHELON_SIMD_FUNCTION(Make, target, tuned_dense_kernels<F>)();
}

#define INSTANTIATE(F) template DenseKernels<F> dense_kernels(SimdTarget);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
#endif
