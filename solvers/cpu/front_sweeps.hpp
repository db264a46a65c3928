#pragma once

#include <algorithm>
#include <utility>

#include "solvers/backend/local_factor.hpp"
#include "solvers/cpu/simd_dispatch.hpp"
#include "solvers/sparse/read_ahead.hpp"

// The solves of local_factor.hpp as loops, which are compiled for each SIMD target. F is the type
// of the entries, and T that of the vectors. Entries are read from memory once for all columns.
namespace echelon::sweeps {

// The processor's own prefetcher follows neither a few short columns side by side nor panels that
// are taken from the last to the first.
template <class F>
ECHELON_INLINE void ask_for(const F* entries, Offset count) {
  constexpr Offset most_entries = 8192 / sizeof(F);
  read_ahead(entries, std::min(count, most_entries), 0);
}

template <int count, class F, class T>
ECHELON_INLINE void subtract_columns(const F* l, LocalIndex below, const T* known, T* y) {
  T factors[count];
  for (int j = 0; j < count; ++j) factors[j] = known[j];
  ECHELON_INDEPENDENT_ITERATIONS
  for (LocalIndex i = 0; i < below; ++i) {
    T sum = y[i];
    for (int j = 0; j < count; ++j)
      sum = multiply_add(-convert<T>(l[Offset{j} * below + i]), factors[j], sum);
    y[i] = sum;
  }
}

template <class F, class T>
ECHELON_INLINE void divide_by_pivots(const FactorPanel& panel, FactorSymmetry symmetry, T* y) {
  const LocalIndex k = panel.pivots;
  const F* inverse = static_cast<const F*>(panel.entries) + panel.inverse_offset(symmetry);
  const F* beside = inverse + k;
  T before{};
  ECHELON_KEEP_LOOP
  for (LocalIndex j = 0; j < k; ++j) {
    T sum = convert<T>(inverse[j]) * y[j];
    if (panel.has_pairs && j > 0) sum = multiply_add(convert<T>(beside[j - 1]), before, sum);
    if (panel.has_pairs && j + 1 < k) {
      const F above = symmetry == FactorSymmetry::hermitian ? conjugate(beside[j]) : beside[j];
      sum = multiply_add(convert<T>(above), y[j + 1], sum);
    }
    before = std::exchange(y[j], sum);
  }
}

template <class F, class T>
ECHELON_INLINE void forward_panel(const FactorPanel& panel, FactorSymmetry symmetry, View<T> w,
                                  int columns) {
  const LocalIndex k = panel.pivots;
  const auto* triangle = static_cast<const F*>(panel.entries);
  const F* rest = triangle + panel.triangle_size();
  const View<T> y{w.data + panel.place, w.stride};
  for (int c = 0; c < columns; ++c) {
    for (LocalIndex j = 0; j + 1 < k; ++j) {
      subtract_columns<1>(triangle + (panel.triangle_column(j) + j + 1), k - j - 1, y[c] + j,
                          y[c] + j + 1);
    }
  }
  LocalIndex j = 0;
  for (; j + 4 <= k; j += 4) {
    if (j + 4 < k) ask_for(rest + Offset{j + 4} * panel.below, Offset{4} * panel.below);
    for (int c = 0; c < columns; ++c) {
      subtract_columns<4>(rest + Offset{j} * panel.below, panel.below, y[c] + j, y[c] + k);
    }
  }
  for (; j < k; ++j) {
    for (int c = 0; c < columns; ++c) {
      subtract_columns<1>(rest + Offset{j} * panel.below, panel.below, y[c] + j, y[c] + k);
    }
  }
  for (int c = 0; c < columns; ++c) divide_by_pivots<F>(panel, symmetry, y[c]);
}

template <bool conjugates, class T, class F>
ECHELON_INLINE T upper_entry(F stored) {
  return convert<T>(conjugates ? conjugate(stored) : stored);
}

template <bool conjugates>
struct PlainDot {
  template <class F, class T>
  ECHELON_INLINE T operator()(const F* u, const T* y, LocalIndex count) const {
    T s[dot_lanes] = {};
    LocalIndex i = 0;
    for (; i + dot_lanes <= count; i += dot_lanes) {
      for (int q = 0; q < dot_lanes; ++q)
        s[q] = multiply_add(upper_entry<conjugates, T>(u[i + q]), y[i + q], s[q]);
    }
    for (int q = 0; q < dot_lanes; ++q) {
      if (i + q < count) s[q] = multiply_add(upper_entry<conjugates, T>(u[i + q]), y[i + q], s[q]);
    }
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
  }
};

template <bool conjugates, class F, class T, class Dot>
ECHELON_INLINE void backward_panel(const FactorPanel& panel, FactorSymmetry symmetry, View<T> w,
                                   int columns, Dot dot) {
  const LocalIndex k = panel.pivots;
  const F* triangle = static_cast<const F*>(panel.entries) +
                      (symmetry == FactorSymmetry::general ? panel.side_size() : 0);
  const F* rest = triangle + panel.triangle_size();
  const View<T> y{w.data + panel.place, w.stride};
  for (LocalIndex j = 0; j < k; ++j) {
    for (int c = 0; c < columns; ++c) {
      y[c][j] = y[c][j] - dot(rest + Offset{j} * panel.below, y[c] + k, panel.below);
    }
  }
  for (int c = 0; c < columns; ++c) {
    T* const x = y[c];
    for (LocalIndex i = k - 1; i > 0; --i) {
      const T known = x[i];
      Offset place = i - 1;
      ECHELON_KEEP_LOOP
      for (LocalIndex j = 0; j < i; place += k - ++j - 1) {
        x[j] = multiply_add(-upper_entry<conjugates, T>(triangle[place]), known, x[j]);
      }
    }
  }
}

template <class F, class T>
ECHELON_INLINE void forward_stage(const LocalFactor& factor, int stage, View<T> w, int columns) {
  for (LocalIndex t = factor.stage_starts[stage]; t < factor.stage_starts[stage + 1]; ++t) {
    const FrontTask& task = factor.tasks[t];
    for (int c = 0; c < columns; ++c) {
      T* const front = w[c] + task.place;
      std::fill_n(front, task.size, T{});
      for (LocalIndex l = task.first_link; l < task.end_link; ++l) {
        const FactorLink& link = factor.links[l];
        const LocalIndex* places = factor.places.data() + link.forward;
        const T* from = w[c] + link.place;
        for (LocalIndex i = 0; i < link.count; ++i) front[places[i]] = front[places[i]] + from[i];
      }
    }
    for (LocalIndex p = task.first_panel; p < task.end_panel; ++p) {
      if (p + 1 < std::ssize(factor.panels)) {
        const FactorPanel& next = factor.panels[p + 1];
        ask_for(static_cast<const F*>(next.entries),
                std::min(next.side_size(), next.triangle_size() + Offset{4} * next.below));
      }
      forward_panel<F>(factor.panels[p], factor.symmetry, w, columns);
    }
  }
}

// `dot` is what PlainDot<false> does.
template <class F, class T, class Dot>
ECHELON_INLINE void backward_stage(const LocalFactor& factor, int stage, View<T> w, int columns,
                                   Dot dot) {
  for (LocalIndex t = factor.stage_starts[stage + 1] - 1; t >= factor.stage_starts[stage]; --t) {
    const FrontTask& task = factor.tasks[t];
    for (LocalIndex p = task.end_panel - 1; p >= task.first_panel; --p) {
      if (p > 0) {
        const FactorPanel& next = factor.panels[p - 1];
        const Offset side = next.side_size();
        ask_for(static_cast<const F*>(next.entries) +
                    (factor.symmetry == FactorSymmetry::general ? side : 0),
                side);
      }
      if (is_complex<T> && factor.symmetry == FactorSymmetry::hermitian) {
        backward_panel<true, F>(factor.panels[p], factor.symmetry, w, columns, PlainDot<true>());
      } else {
        backward_panel<false, F>(factor.panels[p], factor.symmetry, w, columns, dot);
      }
    }
    for (int c = 0; c < columns; ++c) {
      const T* const front = w[c] + task.place;
      for (LocalIndex l = task.first_link; l < task.end_link; ++l) {
        const FactorLink& link = factor.links[l];
        const LocalIndex* places = factor.places.data() + link.backward;
        T* const to = w[c] + link.place;
        for (LocalIndex i = 0; i < link.count; ++i) to[i] = front[places[i]];
      }
    }
  }
}

}  // namespace echelon::sweeps
