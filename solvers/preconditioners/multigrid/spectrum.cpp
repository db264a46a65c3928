#include "solvers/preconditioners/multigrid/spectrum.hpp"

#include <numbers>

#include "solvers/backend/kernels.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/distributed/sums.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon::multigrid {
namespace {

constexpr int lanczos_steps = 8;
// Where the ceiling is far off, enough to find an eigenvector that lives on a few rows.
constexpr int careful_lanczos_steps = 11;
constexpr double safety_margin = 1.1;
// The smoother damps the eigenvalues from this share of the highest up.
constexpr double damped_share = 0.2;

// Lanczos's matrix: its diagonal, and the square of the entry before each.
using Tridiagonal = std::vector<std::pair<double, double>>;

// By bisection: every eigenvalue is below x when x I - T is positive definite.
double largest_eigenvalue(const Tridiagonal& t, double ceiling) {
  double low = 0;
  double high = ceiling;
  for (int halving = 0; halving < 12; ++halving) {
    const double x = (low + high) / 2;
    double pivot = 1;
    for (std::size_t k = 0; k < t.size() && pivot > 0; ++k) {
      pivot = x - t[k].first - t[k].second / pivot;
    }
    (pivot > 0 ? high : low) = x;
  }
  return high;
}

// By its series, since the last bit of the library's may differ between machines.
double cosine(double x) {
  double sum = 1;
  for (int k = 30; k > 0; k -= 2) sum = 1 - sum * x * x / (k * (k - 1));
  return sum;
}

}  // namespace

// Preconditioned CG from a random residual, whose coefficients are Lanczos's matrix.
template <class T>
double eigenvalue_estimate(Device& device, Operator<T>& a, const Layout& layout, int columns,
                           SmootherInverse<T> inverse, double ceiling) {
  HostVectors<T> start(layout, inverse.matrix != nullptr ? columns : 1);
  layout.for_each([&](LocalIndex i, GlobalIndex row) {
    const auto random = static_cast<T>(random_fraction(0, row) - 0.5);
    const T size = std::fabs(inverse.diagonal[i]);
    if (size != 0) start.values[i] = random / std::sqrt(size);
  });
  const Vectors<T> r(device, start);
  const Vectors<T> p(device, layout, columns);
  const Vectors<T> q(device, layout, columns);
  Sums sums(device, 1);
  const auto run = [&](const AnyRoutine<T>& routine) {
    device.kernels<T>().run(routine, {layout.local_size(), layout.sum_block()});
  };
  const auto dot = [&](View<const T> x, View<const T> y) {
    run(RealDot<T>{x, y, sums.shares()});
    sums.combine();
    return sums.download()[0];
  };

  Tridiagonal t;
  double highest = ceiling;
  double rz = 0;
  double alpha = 1;
  const int steps = inverse.matrix != nullptr ? careful_lanczos_steps : lanczos_steps;
  for (int k = 0; k < steps; ++k) {
    if (k > 0) run(Blend<T>{static_cast<T>(-alpha), q, 1, r});  // r -= alpha q
    // z = D^-1 r, held in q
    if (inverse.matrix != nullptr) {
      inverse.matrix->apply(r, q);
    } else {
      run(ScaleRows<T>{inverse.diagonal_on_device, r, q});
    }
    const double last_rz = std::exchange(rz, dot(r, q));
    const double beta = k == 0 ? 0 : rz / last_rz;
    // A residual that vanishes has shown all the eigenvalues there are.
    if (k > 0 && !(beta > 1e-6)) break;
    run(Blend<T>{1, q, static_cast<T>(beta), p});  // p = z + beta p
    a.apply(p, q);
    const double last_alpha = std::exchange(alpha, rz / dot(p, q));
    if (!(alpha > 0) || !std::isfinite(alpha)) return ceiling;
    t.emplace_back(1 / alpha + beta / last_alpha, beta / (last_alpha * last_alpha));
    highest = safety_margin * largest_eigenvalue(t, ceiling);
    if (highest >= ceiling) return ceiling;
  }
  return highest;
}

std::vector<double> chebyshev_weights(double highest, int steps) {
  const double centre = highest * (1 + damped_share) / 2;
  const double radius = highest * (1 - damped_share) / 2;
  std::vector<double> weights(steps);
  for (int k = 0; k < steps; ++k) {
    weights[k] = 1 / (centre + radius * cosine(std::numbers::pi * (k + 0.5) / steps));
  }
  return weights;
}

#define INSTANTIATE(T)                                                           \
  template double eigenvalue_estimate(Device&, Operator<T>&, const Layout&, int, \
                                      SmootherInverse<T>, double);
INSTANTIATE(float)
INSTANTIATE(double)
#undef INSTANTIATE

}  // namespace echelon::multigrid
