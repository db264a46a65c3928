#pragma once

#include "solvers/backend/routines/norms.hpp"

// The routines of MINRES, in the letters of Paige and Saunders. r1 and r2 are the last two Lanczos
// vectors before preconditioning and scaling, and w1 and w2 the last two directions. The method's
// own residual is in the preconditioner's norm, so the plain one is updated beside it.
namespace echelon {

struct MinresScalars {
  double alpha;
  double beta;
  double beta_ratio;  // to the beta before
  double cosine;
  double sine;
  double delta_bar;
  double next_epsilon;
  double phi_bar;
  // For this iteration's updates only.
  double epsilon;
  double delta;
  double gamma;
  double phi;
};

struct MinresStart {
  Control control;
  const double* ry;
  MinresScalars* scalars;

  ECHELON_INLINE void operator()(int c) const {
    if (!std::isfinite(ry[c])) return control.halt(c, Stop::not_finite);
    if (ry[c] <= 0) return control.halt(c, Stop::indefinite_preconditioner);
    const double beta = std::sqrt(ry[c]);
    scalars[c] = {0, beta, 0, -1, 0, 0, 0, beta, 0, 0, 1, 0};
  }
};

// q -= beta_ratio r1, and alpha.
template <class T>
struct MinresAlpha {
  static constexpr int sum_count = 1;
  const MinresScalars* scalars;
  View<const T> v;
  View<const T> r1;
  View<T> q;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    const auto ratio = static_cast<Real<T>>(scalars[c].beta_ratio);
    return [ratio, v = v[c], r1 = r1[c], q = q[c]](Offset i, Partial<1>& sum) {
      const T updated = multiply_add(-ratio, r1[i], q[i]);
      q[i] = updated;
      sum.of[0] = add_real_product(v[i], updated, sum.of[0]);
    };
  }
};

// The next Lanczos vector.
template <class T>
struct MinresLanczos {
  const MinresScalars* scalars;
  const double* alpha;
  View<const T> q;
  View<T> r1;
  View<T> r2;

  ECHELON_INLINE auto bind(int c) const {
    const auto factor = static_cast<Real<T>>(alpha[c] / scalars[c].beta);
    return [factor, q = q[c], r1 = r1[c], r2 = r2[c]](Offset i) {
      const T last = r2[i];
      r1[i] = last;
      r2[i] = multiply_add(-factor, last, q[i]);
    };
  }
};

struct MinresRotate {
  Control control;
  const double* alpha;
  const double* ry;
  MinresScalars* scalars;

  ECHELON_INLINE void operator()(int c) const {
    if (!std::isfinite(ry[c])) return control.halt(c, Stop::not_finite);
    if (ry[c] < 0) return control.halt(c, Stop::indefinite_preconditioner);
    MinresScalars& s = scalars[c];
    const double beta = std::sqrt(ry[c]);
    s.alpha = alpha[c];
    s.beta_ratio = beta / s.beta;
    s.beta = beta;
    s.epsilon = s.next_epsilon;
    s.delta = s.cosine * s.delta_bar + s.sine * s.alpha;
    const double gamma_bar = s.sine * s.delta_bar - s.cosine * s.alpha;
    s.next_epsilon = s.sine * beta;
    s.delta_bar = -s.cosine * beta;
    s.gamma = hypotenuse(gamma_bar, beta);
    if (s.gamma == 0) return control.halt(c, Stop::breakdown);
    s.cosine = gamma_bar / s.gamma;
    s.sine = beta / s.gamma;
    s.phi = s.cosine * s.phi_bar;
    s.phi_bar *= s.sine;
  }
};

// r = sine^2 r - (phi / gamma) r2, and the squares of its norms.
template <class T>
struct MinresResidual {
  static constexpr int sum_count = 2;
  Weighing weighing;
  const MinresScalars* scalars;
  View<const T> r2;
  View<T> r;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    const MinresScalars& s = scalars[c];
    const auto shrink = static_cast<Real<T>>(s.sine * s.sine);
    const auto factor = static_cast<Real<T>>(s.phi / s.gamma);
    return [w = weighing.bind(c), shrink, factor, r2 = r2[c], r = r[c]](Offset i, Partial<2>& sum) {
      const T updated = multiply_add(-factor, r2[i], shrink * r[i]);
      r[i] = updated;
      w.add_squares(i, updated, sum.of);
    };
  }
};

struct MinresConclude {
  Control control;
  const double* rr;

  ECHELON_INLINE void operator()(int c) const { control.record_before_update(c, rr + 2 * c); }
};

// The new direction and iterate, and v = y / beta for the next iteration.
template <class T>
struct MinresAdvance {
  const MinresScalars* scalars;
  View<const T> y;
  View<T> v;
  View<T> w1;
  View<T> w2;
  View<T> x;

  ECHELON_INLINE auto bind(int c) const {
    const MinresScalars& s = scalars[c];
    using R = Real<T>;
    return [epsilon = static_cast<R>(s.epsilon), delta = static_cast<R>(s.delta),
            over_gamma = static_cast<R>(1 / s.gamma), phi = static_cast<R>(s.phi),
            over_beta = static_cast<R>(s.beta > 0 ? 1 / s.beta : 0), y = y[c], v = v[c], w1 = w1[c],
            w2 = w2[c], x = x[c]](Offset i) {
      const T last = w2[i];
      const T w = over_gamma * multiply_add(-delta, last, multiply_add(-epsilon, w1[i], v[i]));
      w1[i] = last;
      w2[i] = w;
      x[i] = multiply_add(phi, w, x[i]);
      v[i] = over_beta * y[i];
    };
  }
};

}  // namespace echelon
