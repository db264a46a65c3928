#include "solvers/preconditioners/schur/complement.hpp"

#include "comm/halo_plan.hpp"
#include "solvers/preconditioners/multigrid/row_sums.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::schur {
namespace {

// Where A has no mass term, it is taken to have this part of its diagonal as one.
constexpr double least_mass_share = 1e-6;
constexpr double dominant_ratio = 4;

void scale_rows(Matrix& matrix, std::span<const double> factors, double common = 1) {
  Csr<double>& local = matrix.local;
  for (LocalIndex i = 0; i < local.rows(); ++i) {
    const double factor = common * factors[i];
    if (factor == 1) continue;
    for (Offset k = local.pointers[i]; k < local.pointers[i + 1]; ++k) local.values[k] *= factor;
  }
}

std::vector<double> for_columns(const Communicator& comm, const Matrix& matrix,
                                std::vector<double> own) {
  return with_ghosts(comm, plan_halo(comm, matrix.column_layout, matrix.ghosts), std::move(own));
}

// Calls visit(its place in x, y's value) for each column that row i of both has.
template <class Visit>
void for_common_entries(const Matrix& x, const Matrix& y, LocalIndex i, Visit visit) {
  Offset m = y.local.pointers[i];
  const Offset end = y.local.pointers[i + 1];
  for (Offset k = x.local.pointers[i]; k < x.local.pointers[i + 1]; ++k) {
    const GlobalIndex column = x.global_column(x.local.columns[k]);
    while (m < end && y.global_column(y.local.columns[m]) < column) ++m;
    if (m < end && y.global_column(y.local.columns[m]) == column) visit(k, y.local.values[m]);
  }
}

// The diagonal of X W Y, for a diagonal W.
std::vector<double> diagonal_of_product(const Communicator& comm, const Matrix& x,
                                        const std::vector<double>& weights, const Matrix& y) {
  const Matrix images = transposed(comm, y, false);
  const std::vector<double> w = for_columns(comm, x, weights);
  std::vector<double> diagonal(x.local.rows(), 0.0);
  for_each_row(x.local, [&](LocalIndex i) {
    for_common_entries(x, images, i, [&](Offset k, double image) {
      diagonal[i] += x.local.values[k] * w[x.local.columns[k]] * image;
    });
  });
  return diagonal;
}

double sign_of(double value) { return value < 0 ? -1 : 1; }

// Signs the second field's rows. Those that A does not reach meet the others through C alone.
void sign_second_field(const Communicator& comm, Blocks& blocks) {
  std::vector<double>& coupling = blocks.coupling;
  coupling = diagonal_of_product(comm, blocks.b, blocks.inverse_diagonal, blocks.g);
  const HostArray<double> own = diagonal_of(blocks.c);
  std::vector<double> inverse(coupling.size());
  for (std::size_t i = 0; i < coupling.size(); ++i) {
    inverse[i] = own[i] == coupling[i] ? 0 : 1 / (own[i] - coupling[i]);
  }
  blocks.multipliers = diagonal_of_product(comm, blocks.c, inverse, blocks.c);
  std::vector<double>& signs = blocks.signs[1];
  signs.resize(coupling.size());
  for (std::size_t i = 0; i < coupling.size(); ++i) {
    signs[i] = sign_of(inverse[i] != 0 ? inverse[i] : -blocks.multipliers[i]);
    coupling[i] *= -signs[i];
    blocks.multipliers[i] = inverse[i] != 0 ? 0 : std::fabs(blocks.multipliers[i]);
  }
  scale_rows(blocks.b, signs, -1);
  scale_rows(blocks.c, signs);
}

// C, but for the multipliers' couplings, plus what add(i, put) puts in row i. A row of zeros, which
// only a singular system has, gets a 1.
template <class Add>
Matrix with_second_block(const Communicator& comm, const Blocks& blocks, Offset more_nonzeros,
                         Add add) {
  const Matrix& c = blocks.c;
  const std::vector<double> multipliers = for_columns(comm, c, blocks.multipliers);
  Matrix sum;
  comm.agree([&] {
    MatrixBuilder<double> builder(c.row_layout, c.column_layout,
                                  c.local.nonzeros() + more_nonzeros);
    std::vector<GlobalIndex> columns;
    std::vector<double> values;
    const auto put = [&](GlobalIndex column, double value) {
      if (value == 0) return;
      columns.push_back(column);
      values.push_back(value);
    };
    c.row_layout.for_each([&](LocalIndex i, GlobalIndex row) {
      columns.clear();
      values.clear();
      put(row, multipliers[i]);
      add(i, put);
      for (Offset k = c.local.pointers[i]; k < c.local.pointers[i + 1]; ++k) {
        const LocalIndex j = c.local.columns[k];
        if (multipliers[i] == 0 && multipliers[j] == 0) put(c.global_column(j), c.local.values[k]);
      }
      if (columns.empty()) put(row, 1);
      builder.add_row(columns, values);
    });
    sum = builder.finish();
  });
  return sum;
}

}  // namespace

template <class T>
Blocks blocks_of(const Communicator& comm, const HostMatrix<T>& matrix, const FieldSplit& split) {
  auto [a, g] = split.blocks(matrix, 0);
  auto [b, c] = split.blocks(matrix, 1);
  Blocks blocks{std::move(a), std::move(g), std::move(b), std::move(c)};
  const HostArray<double> diagonal = diagonal_of(blocks.a);
  if (const auto row = first_row_where(comm, split.layout(0), [&](LocalIndex i) {
        return !std::isfinite(static_cast<T>(1 / diagonal[i]));
      })) {
    throw numerical_error(
        "zero pivot: schur cannot divide by the diagonal entry of row <row> (counting from 0)\n"
        "  put that row in the second field, or leave `solver.preconditioner` out")
        .in_row(split.origin_of(0, *row));
  }
  for (const double entry : diagonal) {
    blocks.signs[0].push_back(sign_of(entry));
    blocks.inverse_diagonal.push_back(1 / std::fabs(entry));
  }
  scale_rows(blocks.a, blocks.signs[0]);
  scale_rows(blocks.g, blocks.signs[0]);
  sign_second_field(comm, blocks);
  return blocks;
}

Matrix diagonal_complement(const Communicator& comm, const Blocks& blocks, double scale) {
  return with_second_block(comm, blocks, blocks.c.local.rows(), [&](LocalIndex i, auto put) {
    const double coupling = blocks.coupling[i];
    put(blocks.c.row_layout.to_global(i), coupling > 0 ? scale * coupling : coupling);
  });
}

Matrix product_complement(const Communicator& comm, const Blocks& blocks,
                          std::span<const double> weights) {
  const Csr<double>& b = blocks.b.local;
  const std::vector<double> w = for_columns(comm, blocks.b, {weights.begin(), weights.end()});
  const multigrid::RowsWithGhosts g(comm, blocks.g, blocks.b.ghosts);
  Matrix product;
  comm.agree([&] {
    const multigrid::SumColumns columns(blocks.c.column_layout, g.ghosts());
    const auto rows_between = [&](LocalIndex first, LocalIndex end) {
      multigrid::RowSum sum(g.column_count());
      multigrid::RowWriter writer(columns, end - first, 2 * (b.pointers[end] - b.pointers[first]));
      for (LocalIndex i = first; i < end; ++i) {
        for (Offset k = b.pointers[i]; k < b.pointers[i + 1]; ++k) {
          sum.add(b.values[k] * w[b.columns[k]], g[b.columns[k]]);
        }
        writer.add_row(sum);
      }
      return writer.finish();
    };
    product = {blocks.c.row_layout, blocks.c.column_layout,
               stacked(split_rows(b).map(rows_between)), columns.ghosts};
    drop_unused_ghosts(product.local, product.ghosts);
  });
  if (comm.all(blocks.c.local.nonzeros() == 0 && std::ranges::count(blocks.coupling, 0.0) == 0)) {
    return product;
  }
  const Csr<double>& rows = product.local;
  return with_second_block(comm, blocks, rows.nonzeros(), [&](LocalIndex i, auto put) {
    for (Offset k = rows.pointers[i]; k < rows.pointers[i + 1]; ++k) {
      put(product.global_column(rows.columns[k]), rows.values[k]);
    }
  });
}

// The sums of a quadratic element's rows are uneven and may be negative, so each row's share of its
// diagonal is the mean over its neighbours.
std::vector<double> inverse_mass_term(const Communicator& comm, const Blocks& blocks) {
  const Csr<double>& a = blocks.a.local;
  std::vector<double> shares(a.rows(), 0.0);
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    for (const double value : a.values_of(i)) shares[i] += value * blocks.inverse_diagonal[i];
  }
  shares = for_columns(comm, blocks.a, std::move(shares));
  std::vector<double> inverse(a.rows());
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    double sum = 0;
    for (const LocalIndex j : a.columns_of(i)) sum += shares[j];
    inverse[i] = blocks.inverse_diagonal[i] / std::clamp(sum / a.length(i), least_mass_share, 1.0);
  }
  return inverse;
}

Matrix weighted_transport(const Communicator& comm, const Blocks& blocks,
                          std::span<const double> weights, bool with_mass) {
  const Matrix& a = blocks.a;
  const Matrix images = transposed(comm, a, false);
  const std::vector<double> w = for_columns(comm, a, {weights.begin(), weights.end()});
  Matrix transport;
  comm.agree([&] {
    transport = a;
    for_each_row(a.local, [&](LocalIndex i) {
      std::ranges::fill_n(transport.local.values.begin() + a.local.pointers[i], a.local.length(i),
                          0);
      // An entry without an image meets a fixed row, and is left out.
      for_common_entries(a, images, i, [&](Offset k, double image) {
        const LocalIndex j = a.local.columns[k];
        const double skew =
            image == 0 || a.local.values[k] == 0 ? 0 : (a.local.values[k] - image) / 2;
        transport.local.values[k] = j == i && with_mass ? w[i] : w[i] * skew * w[j];
      });
    });
  });
  return transport;
}

bool is_mostly_second_block(const Communicator& comm, const Blocks& blocks) {
  const HostArray<double> own = diagonal_of(blocks.c);
  std::int64_t balance = 0;
  for (std::size_t i = 0; i < own.size(); ++i) {
    balance += own[i] > dominant_ratio * blocks.coupling[i] ? 1 : -1;
  }
  return comm.sum(balance) > 0;
}

template Blocks blocks_of(const Communicator&, const HostMatrix<float>&, const FieldSplit&);
template Blocks blocks_of(const Communicator&, const HostMatrix<double>&, const FieldSplit&);

}  // namespace echelon::schur
