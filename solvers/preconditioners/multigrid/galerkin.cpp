#include "solvers/preconditioners/multigrid/galerkin.hpp"

#include <algorithm>

#include "solvers/sparse/random.hpp"

namespace echelon::multigrid {

// A row of R A goes straight into the row of (R A) P, so neither R A nor A P is ever stored.
std::optional<Matrix> galerkin_product(const Communicator& comm, const Matrix& r, const Matrix& a,
                                       const Matrix& p, Offset most_nonzeros) {
  const RowsWithGhosts a_rows(comm, a, r.ghosts);
  const RowsWithGhosts p_rows(comm, p, a_rows.ghosts());
  RowSum ra(a_rows.column_count());
  RowSum rap(p_rows.column_count());
  const auto sum_row = [&](LocalIndex i) {
    const SparseRow row = row_of(r.local, i);
    for (LocalIndex k = 0; k < row.length; ++k) ra.add(row.values[k], a_rows[row.columns[k]]);
    ra.drain([&](LocalIndex j, double weight) { rap.add(weight, p_rows[j]); });
  };

  const auto one_in = static_cast<std::uint64_t>(std::clamp<GlobalIndex>(r.rows() / 8, 1, 128));
  Offset expected = 0;
  r.row_layout.for_each([&](LocalIndex i, GlobalIndex row) {
    if (random_bits(0, row) % one_in != 0) return;
    sum_row(i);
    rap.drain([&](LocalIndex /*j*/, double /*sum*/) { expected += static_cast<Offset>(one_in); });
  });
  if (comm.sum(expected) > most_nonzeros) return std::nullopt;

  Matrix product;
  comm.agree([&] {
    RowWriter writer(r.row_layout, p.column_layout, p_rows.ghosts(), expected + expected / 2);
    for (LocalIndex i = 0; i < r.local.rows(); ++i) {
      sum_row(i);
      writer.add_row(rap);
    }
    product = writer.finish();
  });
  return product;
}

}  // namespace echelon::multigrid
