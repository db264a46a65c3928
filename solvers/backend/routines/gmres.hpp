#pragma once

#include "solvers/backend/routines/norms.hpp"

// The routines of GMRES. Basis vector g of column c is column g * columns + c of one View, and the
// size of each column's basis is known only to the back end. The basis is orthonormal in the
// weighted inner product, so the method minimises a weighted residual.
namespace echelon {

struct GmresScalars {
  double size;   // the iterations of this cycle
  double terms;  // how many basis vectors the next combination takes
  double scale;  // turns the newest vector into one of length 1
};

// The small least-squares problem of each column, kept triangular by Givens rotations.
template <class T>
struct LeastSquares {
  Wide<T>* numbers;
  GmresScalars* scalars;
  int restart;
  int columns;

  static constexpr Offset count_for(int restart) { return Offset{restart} * (restart + 7) / 2 + 1; }

  // Column j of the triangle has j + 1 entries.
  ECHELON_INLINE Wide<T>* triangle(int c, int j) const {
    return numbers + c * (Offset{restart} * (restart + 7) / 2 + 1) + Offset{j} * (j + 1) / 2;
  }
  ECHELON_INLINE Wide<T>* cosines(int c) const { return triangle(c, restart); }
  ECHELON_INLINE Wide<T>* sines(int c) const { return cosines(c) + restart; }
  ECHELON_INLINE Wide<T>* rhs(int c) const { return sines(c) + restart; }
};

template <class T>
struct GmresStart {
  Control control;
  LeastSquares<T> problem;
  const double* rr;

  ECHELON_INLINE void operator()(int c) const {
    const double residual = std::sqrt(rr[c]);
    control.progress[c].residual = residual;
    problem.scalars[c] = {0, 1, 1 / residual};
    problem.rhs(c)[0] = convert<Wide<T>>(residual);
  }
};

// Opens the gate of each basis vector in use.
struct GmresSelect {
  Control control;
  const GmresScalars* scalars;
  int columns;
  std::int32_t* gate;

  ECHELON_INLINE void operator()(int task) const {
    const int c = task % columns;
    const int vector = task / columns;
    gate[task] = control.stepping[c] != 0 && vector < scalars[c].terms ? 1 : 0;
  }
};

// The inner product of each basis vector with w.
template <class T>
struct GmresProject {
  static constexpr int sum_count = parts_of<T>;
  View<const T> basis;
  View<const T> w;
  int columns;
  ExactSum* sums;

  ECHELON_INLINE auto bind(int task) const {
    return [v = basis[task], w = w[task % columns]](Offset i, Partial<sum_count>& sum) {
      add_inner_product(v[i], w[i], sum.of);
    };
  }
};

// w -= the basis times the coefficients, which stand as GmresProject leaves them.
template <class T>
struct GmresSubtract {
  View<const T> basis;
  const double* coefficients;
  const GmresScalars* scalars;
  int columns;
  View<T> w;

  struct Body {
    T* target;
    int terms;
    View<const T> basis;
    const double* coefficients;
    int spacing;

    ECHELON_INLINE auto term(int g) const {
      const T factor = -convert<T>(scalar_at<T>(coefficients, g * spacing));
      return [factor, v = basis[g * spacing]](Offset i, T sum) {
        return multiply_add(factor, v[i], sum);
      };
    }
    ECHELON_INLINE void operator()(Offset i) const {
      T sum = target[i];
      for (int g = 0; g < terms; ++g) sum = term(g)(i, sum);
      target[i] = sum;
    }
  };

  ECHELON_INLINE Body bind(int c) const {
    return {w[c], static_cast<int>(scalars[c].terms), basis.from(c), coefficients + c * parts_of<T>,
            columns};
  }
};

// Adds the new column to the least-squares problem, which gives the new residual.
template <class T>
struct GmresRotate {
  Control control;
  LeastSquares<T> problem;
  const double* first_pass;
  const double* second_pass;
  const double* ww;

  ECHELON_INLINE void operator()(int c) const {
    const int j = static_cast<int>(problem.scalars[c].size);
    Wide<T>* const h = problem.triangle(c, j);
    Wide<T>* const cosines = problem.cosines(c);
    Wide<T>* const sines = problem.sines(c);
    for (int g = 0; g <= j; ++g) {
      const int task = g * problem.columns + c;
      h[g] = scalar_at<T>(first_pass, task) + scalar_at<T>(second_pass, task);
      if (g == 0) continue;
      const Wide<T> upper = conjugate(cosines[g - 1]) * h[g - 1] + sines[g - 1] * h[g];
      h[g] = cosines[g - 1] * h[g] - sines[g - 1] * h[g - 1];
      h[g - 1] = upper;
    }
    const double below = std::sqrt(ww[c]);
    const double length = hypotenuse(magnitude(h[j]), below);
    if (!std::isfinite(length)) return control.halt(c, Stop::not_finite);
    if (length == 0) return control.halt(c, Stop::breakdown);
    cosines[j] = h[j] / length;
    sines[j] = convert<Wide<T>>(below / length);
    h[j] = convert<Wide<T>>(length);

    Wide<T>* const rhs = problem.rhs(c);
    rhs[j + 1] = -(sines[j] * rhs[j]);
    rhs[j] = conjugate(cosines[j]) * rhs[j];
    problem.scalars[c] = {j + 1.0, j + 2.0, 1 / below};
    // Within a cycle the plain norm is not known, and is taken to fall as the weighted one does.
    Progress& now = control.progress[c];
    const double residual = magnitude(rhs[j + 1]);
    control.record(c, now.plain * (residual / now.residual), residual);
    Stop& stop = now.stop;
    if (stop == Stop::running && j + 1 == problem.restart) stop = Stop::end_of_cycle;
    if (stop != Stop::running) control.stepping[c] = 0;
  }
};

// Makes the scaled w the newest basis vector. The operators read it from v, which does not move.
template <class T>
struct GmresExtend {
  const GmresScalars* scalars;
  int columns;
  View<const T> w;
  View<T> basis;
  View<T> v;

  ECHELON_INLINE auto bind(int c) const {
    const auto scale = static_cast<Real<T>>(scalars[c].scale);
    T* const newest = basis[static_cast<int>(scalars[c].size) * columns + c];
    return [scale, newest, w = w[c], v = v[c]](Offset i) { newest[i] = v[i] = scale * w[i]; };
  }
};

// Keeps the preconditioned newest basis vector, for the flexible method.
template <class T>
struct GmresKeep {
  const GmresScalars* scalars;
  int columns;
  View<const T> z;
  View<T> kept;

  ECHELON_INLINE auto bind(int c) const {
    T* const newest = kept[static_cast<int>(scalars[c].size) * columns + c];
    return [newest, z = z[c]](Offset i) { newest[i] = z[i]; };
  }
};

// Solves the least-squares problem, and ends the cycle. The solution is negated, for GmresSubtract.
template <class T>
struct GmresSolve {
  LeastSquares<T> problem;
  double* coefficients;

  ECHELON_INLINE void operator()(int c) const {
    const int size = static_cast<int>(problem.scalars[c].size);
    Wide<T>* const rhs = problem.rhs(c);
    for (int j = size - 1; j >= 0; --j) {
      const Wide<T>* const h = problem.triangle(c, j);
      const Wide<T> negated = -rhs[j] / real_part(h[j]);
      for (int g = 0; g < j; ++g) rhs[g] = multiply_add(h[g], negated, rhs[g]);
      double* const parts = coefficients + (j * problem.columns + c) * parts_of<T>;
      parts[0] = real_part(negated);
      if constexpr (is_complex<T>) parts[1] = negated.im;
    }
    problem.scalars[c] = {0, static_cast<double>(size), 0};
  }
};

}  // namespace echelon
