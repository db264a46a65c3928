#pragma once

#include "solvers/backend/routines/common.hpp"
#include "solvers/backend/routines/progress.hpp"

// The plain and the weighted norm of a residual. Weights keep a few large rows, such as those of a
// penalty, from hiding all the others.
namespace echelon {

// A power of two, as the leading 16 bits of a double, so that a loop hardly notices reading it.
using Weight = std::uint16_t;

constexpr Weight weight_for(int exponent) {
  const int biased = exponent < -1022 ? 1 : exponent > 1023 ? 2046 : exponent + 1023;
  return static_cast<Weight>(biased << 4);
}
ECHELON_INLINE double value_of(Weight weight) {
  return exact::from_bits(std::uint64_t{weight} << 48U);
}

// What a routine needs to measure residuals.
struct Weighing {
  const Weight* weights;  // of the rows
  const Progress* progress;

  struct Column {
    const Weight* weights;
    double plain;
    double weighted;
    double least;

    // Adds entry i to the squares of the plain and the weighted norm.
    template <class T>
    ECHELON_INLINE void add_squares(Offset i, T r, double* squares) const {
      const auto wide = convert<Wide<T>>(r);
      squares[0] = add_square(plain * wide, squares[0]);
      squares[1] = add_square((weighted * value_of(weights[i])) * wide, squares[1]);
    }
    // Row i's factor in the one inner product whose norm bounds the joined norm.
    ECHELON_INLINE double factor(Offset i) const {
      const double own = weighted * value_of(weights[i]);
      return own < least ? least : own;
    }
  };

  ECHELON_INLINE Column bind(int c) const {
    const Gauge& gauge = progress[c].gauge;
    return {weights, gauge.plain, gauge.weighted, gauge.plain_share * gauge.plain};
  }
};

// The squares of both norms.
template <class T>
struct SquareNorms {
  static constexpr int sum_count = 2;
  Weighing weighing;
  View<const T> r;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    return [w = weighing.bind(c), r = r[c]](Offset i, Partial<2>& sum) {
      w.add_squares(i, r[i], sum.of);
    };
  }
};

// r = b - ax, and the squares of its norms. Subtracting last keeps a small residual from vanishing
// into b.
template <class T>
struct Residual {
  static constexpr int sum_count = 2;
  Weighing weighing;
  View<const T> b;
  View<const T> ax;
  View<T> r;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    return [w = weighing.bind(c), b = b[c], ax = ax[c], r = r[c]](Offset i, Partial<2>& sum) {
      const T difference = b[i] - ax[i];
      r[i] = difference;
      w.add_squares(i, difference, sum.of);
    };
  }
};

// y = F^2 x for the rows' factors F, so that a plain inner product with y is the weighted one.
template <class T>
struct Weigh {
  Weighing weighing;
  View<const T> x;
  View<T> y;

  ECHELON_INLINE auto bind(int c) const {
    return [w = weighing.bind(c), x = x[c], y = y[c]](Offset i) {
      const double factor = w.factor(i);
      y[i] = convert<T>(factor * (factor * convert<Wide<T>>(x[i])));
    };
  }
};

// |F x|^2.
template <class T>
struct WeightedSquare {
  static constexpr int sum_count = 1;
  Weighing weighing;
  View<const T> x;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    return [w = weighing.bind(c), x = x[c]](Offset i, Partial<1>& sum) {
      sum.of[0] = add_square(w.factor(i) * convert<Wide<T>>(x[i]), sum.of[0]);
    };
  }
};

}  // namespace echelon
