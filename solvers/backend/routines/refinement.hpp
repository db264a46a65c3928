#pragma once

#include "solvers/backend/routines/norms.hpp"

// The routines of iterative refinement, and of projection off a null space.
namespace echelon {

// A sum of products in twice the precision of a double (Ogita, Rump and Oishi's Dot2).
struct TwofoldSum {
  double high;
  double low;

  ECHELON_INLINE void add_product(double a, double b) {
    const double product = a * b;
    const double sum = high + product;
    const double taken = sum - high;
    low += ((high - (sum - taken)) + (product - taken)) + multiply_add(a, b, -product);
    high = sum;
  }
  ECHELON_INLINE double rounded() const { return high + low; }
};

// Compressed rows in back-end memory.
template <class Value>
struct RowsView {
  const Offset* pointers;
  const LocalIndex* columns;
  const Value* values;
};

// r = b - A x, rounded once, and terms = |b| + |A| |x|.
template <class T>
struct PreciseResidual {
  RowsView<Wide<T>> a;
  View<const Wide<T>> b;
  View<const T> x;
  const T* ghosts;
  LocalIndex own_count;
  int columns;
  View<T> r;
  View<T> terms;

  ECHELON_INLINE auto bind(int c) const {
    return [a = a, b = b[c], x = Operand<T>{x[c], ghosts, own_count, c, columns}, r = r[c],
            terms = terms[c]](Offset i) {
      TwofoldSum re{real_part(b[i]), 0};
      [[maybe_unused]] TwofoldSum im{imaginary_part(b[i]), 0};
      double size = sum_of_parts(b[i]);
      for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
        const Wide<T> entry = a.values[k];
        const auto operand = convert<Wide<T>>(x[a.columns[k]]);
        re.add_product(-real_part(entry), real_part(operand));
        if constexpr (is_complex<T>) {
          re.add_product(entry.im, operand.im);
          im.add_product(-entry.re, operand.im);
          im.add_product(-entry.im, operand.re);
        }
        size = multiply_add(sum_of_parts(entry), sum_of_parts(operand), size);
      }
      terms[i] = convert<T>(size);
      if constexpr (is_complex<T>) {
        r[i] = convert<T>(Complex64{re.rounded(), im.rounded()});
      } else {
        r[i] = static_cast<T>(re.rounded());
      }
    };
  }
};

// The largest entries of a correction d and of x, as they are and in their columns' units.
struct Peaks {
  double d;
  double x;
  double scaled_d;
  double scaled_x;
};

// Row i of the launch takes one stretch of the vectors. A maximum has no order to keep.
template <class T>
struct FindPeaks {
  static constexpr LocalIndex stretch = 256;
  View<const T> d;
  View<const T> x;
  const Weight* units;  // null if the columns need none
  LocalIndex rows;
  View<Peaks> peaks;

  ECHELON_INLINE auto bind(int c) const {
    return [d = d[c], x = x[c], units = units, rows = rows, peaks = peaks[c]](Offset i) {
      const auto raise = [](double& peak, double size) { peak = peak < size ? size : peak; };
      Peaks found{};
      const Offset end = (i + 1) * stretch < rows ? (i + 1) * stretch : rows;
      for (Offset j = i * stretch; j < end; ++j) {
        const double unit = units == nullptr ? 1 : value_of(units[j]);
        raise(found.d, sum_of_parts(d[j]));
        raise(found.x, sum_of_parts(x[j]));
        raise(found.scaled_d, unit * sum_of_parts(d[j]));
        raise(found.scaled_x, unit * sum_of_parts(x[j]));
      }
      peaks[i] = found;
    };
  }
};

// The inner product of x with each piece of the null vectors, which is one row of `pieces`.
template <class T>
struct NullPieces {
  RowsView<Wide<T>> pieces;
  View<const T> x;
  View<Wide<T>> products;

  ECHELON_INLINE auto bind(int c) const {
    return [q = pieces, x = x[c], products = products[c]](Offset i) {
      Wide<T> sum{};
      for (Offset k = q.pointers[i]; k < q.pointers[i + 1]; ++k) {
        sum = multiply_add(conjugate(q.values[k]), convert<Wide<T>>(x[q.columns[k]]), sum);
      }
      products[i] = sum;
    };
  }
};

// Adds up each null vector's pieces. Task v * columns + c is for vector v and column c.
template <class T>
struct NullTotals {
  const Offset* first_pieces;
  View<const Wide<T>> products;
  int columns;
  ExactSum* sums;

  ECHELON_INLINE void operator()(int task) const {
    const int v = task / columns;
    for (Offset piece = first_pieces[v]; piece < first_pieces[v + 1]; ++piece) {
      const Wide<T> product = products[task % columns][piece];
      add_to(sums[task * parts_of<T>], real_part(product));
      if constexpr (is_complex<T>) add_to(sums[2 * task + 1], product.im);
    }
  }
};

// x -= the directions times the totals.
template <class T>
struct NullSubtract {
  RowsView<Wide<T>> directions;  // one column for each null vector
  const double* totals;
  int columns;
  View<T> x;

  ECHELON_INLINE auto bind(int c) const {
    return [q = directions, totals = totals, columns = columns, c, x = x[c]](Offset i) {
      auto rest = convert<Wide<T>>(x[i]);
      for (Offset k = q.pointers[i]; k < q.pointers[i + 1]; ++k) {
        rest = multiply_add(-q.values[k], scalar_at<T>(totals, q.columns[k] * columns + c), rest);
      }
      x[i] = convert<T>(rest);
    };
  }
};

}  // namespace echelon
