#include "solvers/preconditioners/multigrid/tentative.hpp"

#include <algorithm>
#include <numeric>

#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// A mode adds nothing to those before it when this little of its length is left.
constexpr double dependence = 1e-10;

// Each block becomes the sum of its magnitudes, with the signs of a diffusion matrix. A row that is
// fixed or penalised adds nothing, so that it hides none of its node's others.
Matrix node_matrix(const BlockMatrix& a, std::span<const double> is_loose) {
  Matrix nodes = a.graph;
  with_block_shape(a.height, a.width, [&](auto h, auto w) {
    for_each_row(nodes.local, [&](LocalIndex i) {
      for (Offset k = nodes.local.pointers[i]; k < nodes.local.pointers[i + 1]; ++k) {
        double norm = 0;
        for (int r = 0; r < h; ++r) {
          double part = 0;
          for (int c = 0; c < w; ++c) part += std::fabs(a.blocks[(k * h + r) * w + c]);
          norm += is_loose[Offset{i} * h + r] * part;
        }
        nodes.local.values[k] = nodes.local.columns[k] == i ? norm : -norm;
      }
    });
  });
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

Aggregates aggregate_nodes(const Communicator& comm, const BlockMatrix& a, const Layout& rows,
                           std::span<const double> is_loose, double threshold) {
  const Layout& layout = a.graph.row_layout;
  const Matrix nodes = node_matrix(a, on_nodes(comm, rows, is_loose.data(), layout));
  Aggregates found = aggregate(comm, nodes, Couplings(comm, nodes, threshold));
  const std::vector<GlobalIndex> of_rows =
      entries_at(comm, layout, found.of.data(), nodes_of_rows(rows, a.height));
  found.of.resize(of_rows.size());
  for (std::size_t i = 0; i < of_rows.size(); ++i) found.of[i] = is_loose[i] != 0 ? of_rows[i] : -1;
  found.stranded *= a.height;
  return found;
}

Tentative fit_modes(const Communicator& comm, const Aggregates& aggregates,
                    const HostVectors<double>& modes, GlobalIndex least_rows) {
  const int count = modes.columns;
  const Layout& fine = modes.layout;
  const Layout coarse =
      coarse_layout(comm, aggregates.count * count, aggregates.first * count, least_rows);
  const Layout owners = coarse_layout(comm, aggregates.count, aggregates.first, least_rows / count);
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
