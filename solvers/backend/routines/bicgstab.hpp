#pragma once

#include "solvers/backend/routines/norms.hpp"

// The routines of BiCGStab. A division by zero after the first iteration only ends the cycle, since
// a restart with a new shadow residual usually cures it. Inner products are weighted.
namespace echelon {

// Always complex, so that one stored form serves every scalar type.
struct BicgstabScalars {
  Complex64 rho;
  Complex64 alpha;
  Complex64 omega;  // 0 before the first iteration
  Complex64 beta;
};

template <class T>
ECHELON_INLINE T coefficient(Complex64 value) {
  if constexpr (is_complex<T>) {
    return convert<T>(value);
  } else {
    return static_cast<T>(value.re);
  }
}

ECHELON_INLINE bool is_zero(Complex64 value) { return value.re == 0 && value.im == 0; }

struct BicgstabStart {
  const double* rr;
  BicgstabScalars* scalars;

  ECHELON_INLINE void operator()(int c) const { scalars[c] = {{rr[c], 0}, {}, {}, {}}; }
};

template <class T>
struct BicgstabAlpha {
  Control control;
  const double* shadow_v;
  BicgstabScalars* scalars;

  ECHELON_INLINE void operator()(int c) const {
    BicgstabScalars& s = scalars[c];
    const auto sigma = convert<Complex64>(scalar_at<T>(shadow_v, c));
    if (!is_finite(sigma)) return control.halt(c, Stop::not_finite);
    if (is_zero(sigma)) {
      return control.halt(c, is_zero(s.omega) ? Stop::breakdown : Stop::end_of_cycle);
    }
    s.alpha = s.rho / sigma;
  }
};

// r -= alpha v.
template <class T>
struct BicgstabHalfStep {
  const BicgstabScalars* scalars;
  View<const T> v;
  View<T> r;

  ECHELON_INLINE auto bind(int c) const {
    return [alpha = coefficient<T>(scalars[c].alpha), v = v[c], r = r[c]](Offset i) {
      r[i] = multiply_add(-alpha, v[i], r[i]);
    };
  }
};

// The inner product of t with r, then |t|^2.
template <class T>
struct BicgstabSlope {
  static constexpr int sum_count = parts_of<T> + 1;
  Weighing weighing;
  View<const T> t;
  View<const T> r;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    return [w = weighing.bind(c), t = t[c], r = r[c]](Offset i, Partial<sum_count>& sum) {
      const double factor = w.factor(i);
      const Wide<T> weighted_t = factor * convert<Wide<T>>(t[i]);
      add_inner_product(weighted_t, factor * convert<Wide<T>>(r[i]), sum.of);
      sum.of[sum_count - 1] = add_square(weighted_t, sum.of[sum_count - 1]);
    };
  }
};

template <class T>
struct BicgstabOmega {
  const double* slope;
  BicgstabScalars* scalars;

  ECHELON_INLINE void operator()(int c) const {
    const double* sums = slope + c * (parts_of<T> + 1);
    const double tt = sums[parts_of<T>];
    scalars[c].omega = tt == 0 ? Complex64{} : convert<Complex64>(scalar_at<T>(sums, 0)) / tt;
  }
};

// r -= omega t, with the inner product of the shadow with r, then the squares of r's norms.
template <class T>
struct BicgstabResidual {
  static constexpr int sum_count = parts_of<T> + 2;
  Weighing weighing;
  const BicgstabScalars* scalars;
  View<const T> t;
  View<const T> shadow;
  View<T> r;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    return [w = weighing.bind(c), omega = coefficient<T>(scalars[c].omega), t = t[c],
            shadow = shadow[c], r = r[c]](Offset i, Partial<sum_count>& sum) {
      const T updated = multiply_add(-omega, t[i], r[i]);
      r[i] = updated;
      add_inner_product(shadow[i], updated, sum.of);
      w.add_squares(i, updated, sum.of + parts_of<T>);
    };
  }
};

template <class T>
struct BicgstabConclude {
  Control control;
  const double* residual_sums;
  BicgstabScalars* scalars;

  ECHELON_INLINE void operator()(int c) const {
    BicgstabScalars& s = scalars[c];
    const double* sums = residual_sums + c * (parts_of<T> + 2);
    control.record_before_update(c, sums + parts_of<T>);
    const auto rho = convert<Complex64>(scalar_at<T>(sums, 0));
    const bool stuck = is_zero(rho) || is_zero(s.omega);
    s.beta = stuck ? Complex64{} : rho / s.rho * (s.alpha / s.omega);
    s.rho = rho;
    Stop& stop = control.progress[c].stop;
    if (stop == Stop::running && stuck) stop = Stop::end_of_cycle;
  }
};

// x += alpha y + omega z, and p = r + beta (p - omega v).
template <class T>
struct BicgstabAdvance {
  const BicgstabScalars* scalars;
  View<const T> y;
  View<const T> z;
  View<const T> v;
  View<const T> r;
  View<T> p;
  View<T> x;

  ECHELON_INLINE auto bind(int c) const {
    const BicgstabScalars& s = scalars[c];
    return [alpha = coefficient<T>(s.alpha), omega = coefficient<T>(s.omega),
            beta = coefficient<T>(s.beta), y = y[c], z = z[c], v = v[c], r = r[c], p = p[c],
            x = x[c]](Offset i) {
      x[i] = multiply_add(omega, z[i], multiply_add(alpha, y[i], x[i]));
      p[i] = multiply_add(beta, multiply_add(-omega, v[i], p[i]), r[i]);
    };
  }
};

}  // namespace echelon
