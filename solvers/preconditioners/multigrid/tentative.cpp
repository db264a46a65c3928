#include "solvers/preconditioners/multigrid/tentative.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/galerkin.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// A mode adds nothing to those before it when this little of its length is left.
constexpr double dependence = 1e-10;

// Each block becomes the sum of its magnitudes, with the signs of a diffusion matrix.
Matrix node_matrix(const Communicator& comm, const Matrix& a, const Matrix& nodes_of_rows) {
  Matrix magnitudes;
  comm.agree([&] { magnitudes = a; });
  for (double& value : magnitudes.local.values) value = std::fabs(value);
  Matrix nodes = galerkin_product(comm, transposed(comm, nodes_of_rows, false), magnitudes,
                                  nodes_of_rows, std::numeric_limits<Offset>::max())
                     .value_or(Matrix{});
  Csr<double>& local = nodes.local;
  for (LocalIndex i = 0; i < local.rows(); ++i) {
    for (Offset k = local.pointers[i]; k < local.pointers[i + 1]; ++k) {
      if (local.columns[k] != i) local.values[k] = -local.values[k];
    }
  }
  return nodes;
}

// Gram-Schmidt, twice over, on the columns of `q`. Returns R, row after row.
std::vector<double> orthonormalise(std::span<double> q, std::size_t rows, std::size_t columns) {
  std::vector<double> r(columns * columns, 0.0);
  const auto column = [&](std::size_t c) { return q.subspan(c * rows, rows); };
  const auto dot = [](std::span<const double> x, std::span<const double> y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  for (std::size_t c = 0; c < columns; ++c) {
    const std::span<double> v = column(c);
    const double whole = std::sqrt(dot(v, v));
    for (std::size_t step = 0; step < 2 * c; ++step) {
      const std::span<const double> u = column(step % c);
      const double along = dot(u, v);
      for (std::size_t i = 0; i < rows; ++i) v[i] -= along * u[i];
      r[step % c * columns + c] += along;
    }
    const double left = std::sqrt(dot(v, v));
    const bool is_new = left > dependence * whole;
    r[c * columns + c] = is_new ? left : 0;
    for (double& entry : v) entry = is_new ? entry / left : 0;
  }
  return r;
}

Matrix tentative_prolongator(const Layout& fine, const Layout& coarse, const Aggregates& aggregates,
                             const std::vector<std::vector<double>>& q) {
  const auto count = std::ssize(q);
  MatrixBuilder<double> builder(fine, coarse, fine.local_size() * count);
  std::vector<GlobalIndex> columns;
  std::vector<double> values;
  for (LocalIndex i = 0; i < fine.local_size(); ++i) {
    columns.clear();
    values.clear();
    for (int c = 0; aggregates.of[i] >= 0 && c < count; ++c) {
      if (q[c][i] == 0) continue;
      columns.push_back(aggregates.of[i] * count + c);
      values.push_back(q[c][i]);
    }
    builder.add_row(columns, values);
  }
  return builder.finish();
}

}  // namespace

Aggregates aggregate_nodes(const Communicator& comm, const Matrix& a, int block_size,
                           double threshold) {
  const GlobalIndex first_row = comm.sum_before(a.local.rows());
  const Layout layout = coarse_layout(comm, a.rows() / block_size, first_row / block_size);
  HostArray<GlobalIndex> of_rows(a.local.rows());
  a.row_layout.for_each([&](LocalIndex i, GlobalIndex row) { of_rows[i] = row / block_size; });
  const Matrix nodes_of_rows = indicator(a.row_layout, layout, of_rows);

  const Matrix nodes = node_matrix(comm, a, nodes_of_rows);
  Aggregates found = aggregate(comm, nodes, Couplings(comm, nodes, threshold));
  found.of.resize(layout.local_size() + nodes_of_rows.ghosts.size());
  update_ghosts(comm, plan_halo(comm, layout, nodes_of_rows.ghosts), found.of);
  std::ranges::transform(nodes_of_rows.local.columns, of_rows.begin(),
                         [&](LocalIndex node) { return found.of[node]; });
  found.of = std::move(of_rows);
  found.stranded *= block_size;
  return found;
}

Tentative fit_modes(const Communicator& comm, const Aggregates& aggregates,
                    const HostVectors<double>& modes) {
  const int count = modes.columns;
  const Layout& fine = modes.layout;
  const Layout coarse = coarse_layout(comm, aggregates.count * count, aggregates.first * count);
  const Layout owners = coarse_layout(comm, aggregates.count, aggregates.first);
  const Matrix members = transposed(comm, indicator(fine, owners, aggregates.of), false);
  const HaloPlan halo = plan_halo(comm, fine, members.ghosts);
  // The modes of own rows and ghosts, which Q then replaces.
  std::vector<std::vector<double>> q(count);
  for (int c = 0; c < count; ++c) {
    q[c] = with_ghosts<double>(comm, halo, {modes.column(c).begin(), modes.column(c).end()});
  }

  Mail<Entry<double>> coarse_entries;
  std::vector<double> part;
  owners.for_each([&](LocalIndex i, GlobalIndex number) {
    const auto rows = members.local.columns_of(i);
    part.resize(rows.size() * count);
    for (std::size_t e = 0; e < part.size(); ++e)
      part[e] = q[e / rows.size()][rows[e % rows.size()]];
    const std::vector<double> r = orthonormalise(part, rows.size(), count);
    for (std::size_t e = 0; e < part.size(); ++e)
      q[e / rows.size()][rows[e % rows.size()]] = part[e];
    for (int e = 0; e < count * count; ++e) {
      const GlobalIndex row = number * count + e / count;
      if (r[e] != 0) coarse_entries[coarse.owner(row)].push_back({row, e % count, r[e]});
    }
  });

  const HaloPlan back = reversed(halo);
  for (std::vector<double>& column : q) {
    const std::vector<double> returned = fetch_ghosts(comm, back, column.data() + modes.rows());
    for (std::size_t e = 0; e < returned.size(); ++e) column[halo.exported[e]] = returned[e];
  }
  Tentative tentative{{}, HostVectors<double>(coarse, count)};
  for (const auto& letter : comm.exchange(std::move(coarse_entries))) {
    for (const auto& [row, column, value] : letter.second) {
      tentative.modes.column(static_cast<int>(column))[coarse.to_local(row)] = value;
    }
  }
  comm.agree([&] { tentative.prolongator = tentative_prolongator(fine, coarse, aggregates, q); });
  return tentative;
}

}  // namespace echelon::multigrid
