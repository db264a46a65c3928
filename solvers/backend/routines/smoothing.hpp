#pragma once

#include "solvers/backend/routines/ending.hpp"

// The routines of Chebyshev iteration on D^-1 A and of multigrid, whose coefficients are fixed at
// set-up.
namespace echelon {

// From z = 0: z = d = gain D^-1 r.
template <class T>
struct ChebyshevFirst {
  Real<T> gain;
  const T* inverse_diagonal;
  View<const T> r;
  View<T> d;
  View<T> z;

  ECHELON_INLINE auto bind(int c) const {
    return [gain = gain, inverse = inverse_diagonal, r = r[c], d = d[c], z = z[c]](Offset i) {
      z[i] = d[i] = gain * (inverse[i] * r[i]);
    };
  }
};

// d = memory d + gain D^-1 (r - az), and z += d.
template <class T>
struct ChebyshevNext {
  Real<T> memory;
  Real<T> gain;
  const T* inverse_diagonal;
  View<const T> r;
  View<const T> az;
  View<T> d;
  View<T> z;

  ECHELON_INLINE auto bind(int c) const {
    return [memory = memory, gain = gain, inverse = inverse_diagonal, r = r[c], az = az[c],
            d = d[c], z = z[c]](Offset i) {
      const T step = multiply_add(gain, inverse[i] * (r[i] - az[i]), memory * d[i]);
      d[i] = step;
      z[i] = z[i] + step;
    };
  }
};

// Ends the product in y, from row `first` on.
template <class T>
struct EndRows {
  Ending<T> ending;
  View<T> y;
  Offset first;

  ECHELON_INLINE auto bind(int c) const {
    return [end = ending.bind(c), y = y[c], first = first](Offset i) {
      y[first + i] = end(first + i, y[first + i]);
    };
  }
};

// y = a x + b y.
template <class T>
struct Blend {
  Real<T> a;
  View<const T> x;
  Real<T> b;
  View<T> y;

  ECHELON_INLINE auto bind(int c) const {
    return [a = a, x = x[c], b = b, y = y[c]](Offset i) { y[i] = multiply_add(a, x[i], b * y[i]); };
  }
};

// y = scale x, in another precision.
template <class From, class To>
struct Recast {
  double scale;
  View<const From> x;
  View<To> y;

  ECHELON_INLINE auto bind(int c) const {
    return [scale = scale, x = x[c], y = y[c]](Offset i) { y[i] = static_cast<To>(scale * x[i]); };
  }
};

}  // namespace echelon
