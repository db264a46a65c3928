#include "solvers/system/column_units.hpp"

#include <algorithm>
#include <numeric>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/summary.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

// What is left after these is smooth, and hides no entry from its neighbours.
constexpr int most_unit_iterations = 60;
constexpr int rough_unit_iterations = 8;
constexpr double smooth_unit_residual = 1e-2;  // squared, for each column, in binary places
constexpr double widest_unit = 4000;

// The product with a matrix's pattern, as if all its entries were ones.
class PatternSums {
 public:
  PatternSums(const Communicator& comm, HostMatrix<double> matrix)
      : comm_(comm),
        halo_(plan_halo(comm, matrix.column_layout, matrix.ghosts)),
        pattern_(std::move(static_cast<Pattern&>(matrix.local))) {}

  double count(LocalIndex row) const { return std::max(pattern_.length(row), 1); }
  // It may work in place.
  void apply(std::span<const double> own, std::span<double> sums) const {
    const std::vector<double> x = with_ghosts(comm_, halo_, std::vector(own.begin(), own.end()));
    for (LocalIndex row = 0; row < pattern_.rows(); ++row) {
      double sum = 0;
      for (const LocalIndex column : pattern_.columns_of(row)) sum += x[column];
      sums[row] = sum;
    }
  }

 private:
  const Communicator& comm_;
  HaloPlan halo_;
  Pattern pattern_;
};

std::vector<std::int16_t> rounded_units(std::span<const double> exact) {
  std::vector<std::int16_t> units(exact.size());
  std::ranges::transform(exact, units.begin(), [](double unit) {
    return static_cast<std::int16_t>(std::lround(std::clamp(unit, -widest_unit, widest_unit)));
  });
  return units;
}

}  // namespace

// With the rows' f eliminated, the normal equations are (N - E^T M^-1 E) g = r, where E is the
// pattern, and M and N count the entries of rows and columns. This is CG, preconditioned by N.
std::optional<std::vector<std::int16_t>> column_units(
    const Communicator& comm, HostMatrix<double> exponents,
    const std::function<bool(const std::vector<std::int16_t>&)>& is_promising) {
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
  const PatternSums in_rows(comm, std::move(exponents));
  const PatternSums in_columns(comm, std::move(by_columns));
  const auto count = [&](LocalIndex j) { return in_columns.count(j); };
  const auto dot = [&](const HostVectors<double>& u, const HostVectors<double>& v) {
    return inner_product(comm, layout, u.column(0), v.column(0));
  };

  HostVectors<double> g(layout);
  HostVectors<double> z(layout);
  HostVectors<double> p(layout);
  HostVectors<double> q(layout);
  double rz = 1;
  for (int iteration = 0; iteration < most_unit_iterations; ++iteration) {
    if (iteration == rough_unit_iterations && !is_promising(rounded_units(g.values)))
      return std::nullopt;
    for (LocalIndex j = 0; j < n; ++j) z.values[j] = r.values[j] / count(j);
    const double rz_before = std::exchange(rz, dot(r, z));
    const double enough = iteration < rough_unit_iterations ? 1e-6 : smooth_unit_residual;
    if (rz <= enough * static_cast<double>(layout.global_size())) break;
    for (LocalIndex j = 0; j < n; ++j) p.values[j] = z.values[j] + rz / rz_before * p.values[j];
    in_rows.apply(p.values, q.values);
    for (LocalIndex i = 0; i < n; ++i) q.values[i] /= in_rows.count(i);
    in_columns.apply(q.values, q.values);
    for (LocalIndex j = 0; j < n; ++j) q.values[j] = count(j) * p.values[j] - q.values[j];
    const double pq = dot(p, q);
    if (pq <= 0) break;
    for (LocalIndex j = 0; j < n; ++j) {
      g.values[j] += rz / pq * p.values[j];
      r.values[j] -= rz / pq * q.values[j];
    }
  }
  return rounded_units(g.values);
}

}  // namespace echelon
