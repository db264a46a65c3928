#include "solvers/system/column_units.hpp"

#include <algorithm>
#include <numeric>

#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/summary.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

// What is left after these is smooth, and hides no entry from its neighbours.
constexpr int most_unit_iterations = 60;
constexpr double widest_unit = 4000;

}  // namespace

// With the rows' f eliminated, the normal equations are (N - E^T M^-1 E) g = r, where E is the
// pattern, and M and N count the entries of rows and columns. This is CG, preconditioned by N.
std::vector<std::int16_t> column_units(const Communicator& comm, HostMatrix<double> exponents) {
  const Layout layout = exponents.row_layout;
  const LocalIndex n = layout.local_size();
  Csr<double>& rows = exponents.local;
  for (LocalIndex i = 0; i < n; ++i) {
    const auto row = std::span(rows.values).subspan(rows.pointers[i], rows.length(i));
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& exponent : row) exponent -= sum / rows.length(i);
  }
  HostMatrix<double> by_columns = transposed(comm, exponents, false);
  HostVectors<double> r(layout);
  for (LocalIndex j = 0; j < n; ++j) {
    for (const double exponent : by_columns.local.values_of(j)) r.values[j] += exponent;
  }
  std::ranges::fill(by_columns.local.values, 1.0);
  for (LocalIndex i = 0; i < n; ++i) {
    std::fill_n(rows.values.begin() + rows.pointers[i], rows.length(i),
                1.0 / std::max(rows.length(i), 1));
  }
  const auto count = [&](LocalIndex j) { return std::max(by_columns.local.length(j), 1); };
  const auto dot = [&](const HostVectors<double>& u, const HostVectors<double>& v) {
    return inner_product(comm, layout, u.column(0), v.column(0));
  };

  HostVectors<double> g(layout);
  HostVectors<double> z(layout);
  HostVectors<double> p(layout);
  double rz = 1;
  for (int iteration = 0; iteration < most_unit_iterations; ++iteration) {
    for (LocalIndex j = 0; j < n; ++j) z.values[j] = r.values[j] / count(j);
    const double rz_before = std::exchange(rz, dot(r, z));
    if (rz <= 1e-6 * static_cast<double>(layout.global_size())) break;
    for (LocalIndex j = 0; j < n; ++j) p.values[j] = z.values[j] + rz / rz_before * p.values[j];
    HostVectors<double> q = multiply(comm, by_columns, multiply(comm, exponents, p));
    for (LocalIndex j = 0; j < n; ++j) q.values[j] = count(j) * p.values[j] - q.values[j];
    const double pq = dot(p, q);
    if (pq <= 0) break;
    for (LocalIndex j = 0; j < n; ++j) {
      g.values[j] += rz / pq * p.values[j];
      r.values[j] -= rz / pq * q.values[j];
    }
  }
  std::vector<std::int16_t> units(n);
  std::ranges::transform(g.values, units.begin(), [](double unit) {
    return static_cast<std::int16_t>(std::lround(std::clamp(unit, -widest_unit, widest_unit)));
  });
  return units;
}

}  // namespace echelon
