#pragma once

#include "solvers/backend/routines/norms.hpp"

// The routines of conjugate gradients. A negative definite matrix or preconditioner works as well
// as a positive definite one, so only a change of sign stops the method.
namespace echelon {

struct CgScalars {
  double rz;
  double pq;  // 0 before the first iteration
  double alpha;
  double beta;
};

// Opens the gate of p = z, unless the true residual is so near the method's own that the search
// direction is still good. A restart would forget the slow modes that CG has found.
struct CgStart {
  Control control;
  const double* rz;
  CgScalars* scalars;
  std::int32_t* afresh;

  ECHELON_INLINE void operator()(int c) const {
    afresh[c] = 0;
    if (control.stepping[c] == 0) return;
    const bool near = std::fabs(rz[c] - scalars[c].rz) < 1e-3 * std::fabs(rz[c]);
    if (control.progress[c].continues != 0 && near) return;
    afresh[c] = 1;
    scalars[c] = {rz[c], 0, 0, 0};
    if (rz[c] == 0) control.halt(c, Stop::indefinite_preconditioner);
  }
};

struct CgStepLength {
  Control control;
  const double* pq;
  CgScalars* scalars;

  ECHELON_INLINE void operator()(int c) const {
    CgScalars& s = scalars[c];
    if (!std::isfinite(pq[c])) return control.halt(c, Stop::not_finite);
    if (pq[c] == 0 || (s.pq != 0 && (s.pq > 0) != (pq[c] > 0))) {
      return control.halt(c, Stop::indefinite_matrix);
    }
    s.pq = pq[c];
    s.alpha = s.rz / s.pq;
  }
};

// r -= alpha q, and the squares of its norms.
template <class T>
struct CgResidual {
  static constexpr int sum_count = 2;
  Weighing weighing;
  const CgScalars* scalars;
  View<const T> q;
  View<T> r;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int c) const {
    const auto alpha = static_cast<Real<T>>(scalars[c].alpha);
    return [w = weighing.bind(c), alpha, q = q[c], r = r[c]](Offset i, Partial<2>& sum) {
      const T updated = multiply_add(-alpha, q[i], r[i]);
      r[i] = updated;
      w.add_squares(i, updated, sum.of);
    };
  }
};

struct CgConclude {
  Control control;
  const double* rr;
  const double* rz;
  CgScalars* scalars;

  ECHELON_INLINE void operator()(int c) const {
    CgScalars& s = scalars[c];
    control.record_before_update(c, rr + 2 * c);
    s.beta = rz[c] / s.rz;
    s.rz = rz[c];
    Stop& stop = control.progress[c].stop;
    if (stop != Stop::running || s.beta > 0) return;
    stop = std::isfinite(s.beta) ? Stop::indefinite_preconditioner : Stop::not_finite;
  }
};

// x += alpha p and p = z + beta p, together so that p is read once.
template <class T>
struct CgAdvance {
  const CgScalars* scalars;
  View<const T> z;
  View<T> p;
  View<T> x;

  ECHELON_INLINE auto bind(int c) const {
    const auto alpha = static_cast<Real<T>>(scalars[c].alpha);
    const auto beta = static_cast<Real<T>>(scalars[c].beta);
    return [alpha, beta, z = z[c], p = p[c], x = x[c]](Offset i) {
      const T direction = p[i];
      x[i] = multiply_add(alpha, direction, x[i]);
      p[i] = multiply_add(beta, direction, z[i]);
    };
  }
};

}  // namespace echelon
