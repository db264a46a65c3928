#pragma once

#include "solvers/sparse/exact_sum.hpp"
#include "solvers/sparse/view.hpp"

// Routines that no one method owns. routine_list.hpp says what a routine is.
namespace echelon {

// One lane's share of each of a routine's sums.
template <int count>
struct Partial {
  double of[count];
};

// sum + the real part of conj(x) y, in double precision.
template <class T>
ECHELON_INLINE double add_real_product(T x, T y, double sum) {
  const auto a = convert<Wide<T>>(x);
  const auto b = convert<Wide<T>>(y);
  sum = multiply_add(real_part(a), real_part(b), sum);
  if constexpr (is_complex<T>) sum = multiply_add(a.im, b.im, sum);
  return sum;
}

template <class T>
ECHELON_INLINE double add_square(T x, double sum) {
  return add_real_product(x, x, sum);
}

// Adds conj(x) y to the first parts_of<T> sums.
template <class T>
ECHELON_INLINE void add_inner_product(T x, T y, double* sums) {
  sums[0] = add_real_product(x, y, sums[0]);
  if constexpr (is_complex<T>) sums[1] = add_real_product(x, T{y.im, -y.re}, sums[1]);
}

// One of several such inner products.
template <class T>
ECHELON_INLINE Wide<T> scalar_at(const double* sums, int index) {
  if constexpr (is_complex<T>) {
    return {sums[2 * index], sums[2 * index + 1]};
  } else {
    return sums[index];
  }
}

template <class T>
struct Clear {
  View<T> x;

  ECHELON_INLINE auto bind(int c) const {
    return [x = x[c]](Offset i) { x[i] = T{}; };
  }
};

// y += x.
template <class T>
struct Add {
  View<const T> x;
  View<T> y;

  ECHELON_INLINE auto bind(int c) const {
    return [x = x[c], y = y[c]](Offset i) { y[i] = y[i] + x[i]; };
  }
};

template <class T>
struct Copy {
  View<const T> from;
  View<T> to;

  ECHELON_INLINE auto bind(int c) const {
    return [from = from[c], to = to[c]](Offset i) { to[i] = from[i]; };
  }
};

// y = d x, entry by entry, with one d for all columns.
template <class T>
struct ScaleRows {
  const T* d;
  View<const T> x;
  View<T> y;

  ECHELON_INLINE auto bind(int c) const {
    return [d = d, x = x[c], y = y[c]](Offset i) { y[i] = d[i] * x[i]; };
  }
};

// Gathers entries for other ranks. An entry's columns stand together, so one message carries all.
template <class T>
struct Pack {
  const LocalIndex* rows;
  View<const T> x;
  T* packed;
  int columns;

  ECHELON_INLINE auto bind(int c) const {
    return [rows = rows, x = x[c], packed = packed + c, columns = columns](Offset i) {
      packed[i * columns] = x[rows[i]];
    };
  }
};

// The real part of the inner product.
template <class T>
struct RealDot {
  static constexpr int sum_count = 1;
  View<const T> x;
  View<const T> y;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    return [x = x[c], y = y[c]](Offset i, Partial<1>& sum) {
      sum.of[0] = add_real_product(x[i], y[i], sum.of[0]);
    };
  }
};

template <class T>
struct Dot {
  static constexpr int sum_count = parts_of<T>;
  View<const T> x;
  View<const T> y;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    return [x = x[c], y = y[c]](Offset i, Partial<sum_count>& sum) {
      add_inner_product(x[i], y[i], sum.of);
    };
  }
};

// Rounds the totals of all ranks, and clears this rank's shares for their next use.
struct RoundSums {
  ExactSum* shares;
  ExactSum* totals;
  double* values;

  ECHELON_INLINE void operator()(int s) const {
    values[s] = round_and_spoil(totals[s]);
    for (std::int64_t& word : shares[s].words) word = 0;
  }
};

}  // namespace echelon
