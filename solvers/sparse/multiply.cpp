#include "solvers/sparse/multiply.hpp"

#include "comm/halo_plan.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/summation_order.hpp"

namespace echelon {

template <class T>
HostVectors<T> multiply(const Communicator& comm, const HostMatrix<T>& a, const HostVectors<T>& x) {
  const HaloPlan plan = plan_halo(comm, a.column_layout, a.ghosts);
  const Csr<T>& local = a.local;
  HostVectors<T> y(a.row_layout, x.columns);
  for (int c = 0; c < x.columns; ++c) {
    const T* own = x.column(c).data();
    const std::vector<T> ghosts = fetch_ghosts(comm, plan, own);
    for_each_row(local, [&](LocalIndex row) {
      const auto columns = local.columns_of(row);
      y.column(c)[row] =
          row_product(local.values_of(row).data(), local.length(row), [&](LocalIndex k) {
            return local.is_ghost(columns[k]) ? ghosts[columns[k] - local.own_columns]
                                              : own[columns[k]];
          });
    });
  }
  return y;
}

HostVectors<double> picked_rows(const Communicator& comm, const HostVectors<double>& x,
                                const Layout& layout, std::span<const GlobalIndex> picked) {
  HostMatrix<double> selection;
  comm.agree([&] {
    MatrixBuilder<double> builder(layout, x.layout, layout.local_size());
    const double one = 1;
    for (const GlobalIndex& row : picked) builder.add_row({&row, 1}, {&one, 1});
    selection = builder.finish();
  });
  return multiply(comm, selection, x);
}

#define INSTANTIATE(T)                                                        \
  template HostVectors<T> multiply(const Communicator&, const HostMatrix<T>&, \
                                   const HostVectors<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
