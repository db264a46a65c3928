#pragma once

#include <algorithm>
#include <utility>

#include "solvers/cpu/front_threads.hpp"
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
ECHELON_INLINE void subtract_columns(const F* l, Offset step, LocalIndex rows, const T* known,
                                     T* y) {
  T factors[count];
  for (int j = 0; j < count; ++j) factors[j] = known[j];
  ECHELON_INDEPENDENT_ITERATIONS
  for (LocalIndex i = 0; i < rows; ++i) {
    T sum = y[i];
    for (int j = 0; j < count; ++j)
      sum = multiply_add(-convert<T>(l[j * step + i]), factors[j], sum);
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

// Some rows under a panel's triangle.
template <class F, class T>
ECHELON_INLINE void forward_rows(const FactorPanel& panel, const Sweep<T>& sweep, LocalIndex first,
                                 LocalIndex end) {
  const LocalIndex k = panel.pivots;
  const Offset step = panel.below;
  const LocalIndex rows = end - first;
  const int columns = sweep.columns;
  const F* rest = static_cast<const F*>(panel.entries) + panel.triangle_size() + first;
  const View<T> y{sweep.w.data + panel.place, sweep.w.stride};
  LocalIndex j = 0;
  for (; j + 4 <= k; j += 4) {
    if (j + 4 < k && rows == step) {
      ask_for(rest + (j + 4) * step, 4 * step);
    } else if (j + 4 < k) {
      for (int next = 4; next < 8; ++next) ask_for(rest + (j + next) * step, std::min(rows, 256));
    }
    for (int c = 0; c < columns; ++c) {
      subtract_columns<4>(rest + j * step, step, rows, y[c] + j, y[c] + k + first);
    }
  }
  for (; j < k; ++j) {
    for (int c = 0; c < columns; ++c) {
      subtract_columns<1>(rest + j * step, step, rows, y[c] + j, y[c] + k + first);
    }
  }
}

template <class F, class T>
ECHELON_INLINE void forward_panel(const FactorPanel& panel, const Sweep<T>& sweep) {
  const LocalIndex k = panel.pivots;
  const auto* triangle = static_cast<const F*>(panel.entries);
  const View<T> y{sweep.w.data + panel.place, sweep.w.stride};
  for (int c = 0; c < sweep.columns; ++c) {
    for (LocalIndex j = 0; j + 1 < k; ++j) {
      subtract_columns<1>(triangle + (panel.triangle_column(j) + j + 1), 0, k - j - 1, y[c] + j,
                          y[c] + j + 1);
    }
  }
  if (sweep.shares(panel)) {
    share_panel(sweep, {Piece::forward_rows, 0, panel.below, &panel});
  } else {
    forward_rows<F>(panel, sweep, 0, panel.below);
  }
  for (int c = 0; c < sweep.columns; ++c) divide_by_pivots<F>(panel, sweep.factor.symmetry, y[c]);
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

// Of U's transpose.
template <class F>
ECHELON_INLINE const F* upper_triangle(const FactorPanel& panel, FactorSymmetry symmetry) {
  return static_cast<const F*>(panel.entries) +
         (symmetry == FactorSymmetry::general ? panel.side_size() : 0);
}

// Some pivots' sums over the rows under the triangle.
template <class F, class T, class Dot>
ECHELON_INLINE void backward_sums(const FactorPanel& panel, const Sweep<T>& sweep, LocalIndex first,
                                  LocalIndex end, Dot dot) {
  const F* rest = upper_triangle<F>(panel, sweep.factor.symmetry) + panel.triangle_size();
  const View<T> y{sweep.w.data + panel.place, sweep.w.stride};
  const LocalIndex k = panel.pivots;
  const LocalIndex below = panel.below;
  const int columns = sweep.columns;
  for (LocalIndex j = first; j < end; ++j) {
    for (int c = 0; c < columns; ++c)
      y[c][j] = y[c][j] - dot(rest + Offset{j} * below, y[c] + k, below);
  }
}

template <bool conjugates, class F, class T, class Dot>
ECHELON_INLINE void backward_panel(const FactorPanel& panel, const Sweep<T>& sweep, Dot dot) {
  const LocalIndex k = panel.pivots;
  const int columns = sweep.columns;
  const F* triangle = upper_triangle<F>(panel, sweep.factor.symmetry);
  const View<T> y{sweep.w.data + panel.place, sweep.w.stride};
  if (sweep.shares(panel)) {
    share_panel(sweep, {Piece::backward_sums, 0, k, &panel});
  } else {
    backward_sums<F>(panel, sweep, 0, k, dot);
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
ECHELON_INLINE void forward_tasks(const Sweep<T>& sweep, LocalIndex first, LocalIndex end) {
  const LocalFactor& factor = sweep.factor;
  const View<T> w = sweep.w;
  const int columns = sweep.columns;
  for (LocalIndex t = first; t < end; ++t) {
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
      forward_panel<F>(factor.panels[p], sweep);
    }
  }
}

template <bool conjugates, class F, class T, class Dot>
ECHELON_INLINE void backward_tasks(const Sweep<T>& sweep, LocalIndex first, LocalIndex end,
                                   Dot dot) {
  const LocalFactor& factor = sweep.factor;
  const View<T> w = sweep.w;
  const int columns = sweep.columns;
  for (LocalIndex t = end - 1; t >= first; --t) {
    const FrontTask& task = factor.tasks[t];
    for (LocalIndex p = task.end_panel - 1; p >= task.first_panel; --p) {
      if (p > 0) {
        const FactorPanel& next = factor.panels[p - 1];
        ask_for(upper_triangle<F>(next, factor.symmetry), next.side_size());
      }
      backward_panel<conjugates, F>(factor.panels[p], sweep, dot);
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

template <bool conjugates, class F, class T, class Dot>
ECHELON_INLINE void backward_piece(const Sweep<T>& sweep, const Piece& piece, Dot dot) {
  if (piece.kind == Piece::backward_sums)
    return backward_sums<F>(*piece.panel, sweep, piece.first, piece.end, dot);
  backward_tasks<conjugates, F>(sweep, piece.first, piece.end, dot);
}

// `dot` is what PlainDot<false> does.
template <class F, class T, class Dot>
ECHELON_INLINE void run_piece(const Sweep<T>& sweep, const Piece& piece, Dot dot) {
  if (piece.kind == Piece::forward_tasks) return forward_tasks<F>(sweep, piece.first, piece.end);
  if (piece.kind == Piece::forward_rows)
    return forward_rows<F>(*piece.panel, sweep, piece.first, piece.end);
  if (is_complex<T> && sweep.factor.symmetry == FactorSymmetry::hermitian)
    return backward_piece<true, F>(sweep, piece, PlainDot<true>());
  backward_piece<false, F>(sweep, piece, dot);
}

}  // namespace echelon::sweeps
