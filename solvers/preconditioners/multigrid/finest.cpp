#include "solvers/preconditioners/multigrid/finest.hpp"

#include "solvers/ordering/renumbering.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/rotations.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/summary.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {

template <class T>
Nodes nodes_for(const Communicator& comm, const MultigridOptions& options,
                const HostMatrix<T>& given) {
  const Nodes stated{given.rows(), options.block_size.value_or(1)};
  if (options.block_size == 1 || given.rows() <= most_direct_rows) return stated;
  const Nodes found = find_nodes(comm, given);
  const bool agrees = found.unknowns == stated.unknowns && found.is_interleaved();
  return !options.block_size || agrees ? found : stated;
}

template <class T>
const Matrix& finest_matrix(const Communicator& comm, const HostMatrix<T>& given,
                            const Nodes& nodes, Matrix& copy) {
  const Matrix* a = &copy;
  if constexpr (std::is_same_v<T, double>) {
    a = &given;
  } else {
    comm.agree([&] {
      copy = {given.row_layout, given.column_layout, {given.local}, given.ghosts};
      copy.local.values.assign(given.local.values.begin(), given.local.values.end());
    });
  }
  if (given.rows() <= most_direct_rows) {
    copy = redistribute(comm, *a, coarse_layout(comm, given.rows(), 0));
  } else if (!nodes.is_interleaved()) {
    Renumbering order = Renumbering::identity(given.row_layout);
    order.to = Layout::even(comm, given.rows());
    for (GlobalIndex& row : order.numbers) row = nodes.interleaved_row(row);
    copy = renumbered(comm, *a, order, order);
  } else if (!given.row_layout.contiguous()) {
    copy = redistribute(comm, *a, Layout::even(comm, given.rows()));
  } else {
    return *a;
  }
  return copy;
}

template <class T>
HostMatrix<T> from_finest(const Nodes& nodes, const Layout& finest, const Layout& given) {
  MatrixBuilder<T> builder(given, finest, given.local_size());
  const T one = 1;
  given.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
    const GlobalIndex column = nodes.interleaved_row(row);
    builder.add_row({&column, 1}, {&one, 1});
  });
  return builder.finish();
}

Unknowns finest_unknowns(Device& device, const MultigridOptions& options, const Nodes& nodes,
                         const Matrix& a) {
  const Communicator& comm = device.comm();
  const Layout& layout = a.row_layout;
  Unknowns unknowns{nodes.unknowns};
  if (const HostVectors<double>* given = options.near_nullspace) {
    check_near_nullspace_fits(layout.global_size(), given->layout.global_size(), given->columns);
    unknowns.modes =
        nodes.is_interleaved()
            ? redistribute(comm, *given, layout)
            : multiply(comm,
                       transposed(comm, from_finest<double>(nodes, layout, given->layout), false),
                       *given);
    // They will be squared, and their lengths mean nothing.
    const std::vector<int> exponents = column_exponents(comm, unknowns.modes);
    for (int c = 0; c < given->columns; ++c) {
      const PowerOfTwo scale(-exponents[c]);
      for (double& entry : unknowns.modes.column(c)) entry = scale(entry);
    }
  } else if (nodes.unknowns > 1) {
    const HostVectors<double> turns = nodes.annihilates_constants
                                          ? find_rotations(device, a, nodes.unknowns)
                                          : HostVectors<double>();
    unknowns.modes = HostVectors<double>(layout, nodes.unknowns + turns.columns);
    std::ranges::copy_backward(turns.values, unknowns.modes.values.end());
    layout.for_each([&](LocalIndex i, GlobalIndex row) {
      unknowns.modes.column(static_cast<int>(row % nodes.unknowns))[i] = 1;
    });
  }
  return unknowns;
}

#define INSTANTIATE(T)                                                                          \
  template Nodes nodes_for(const Communicator&, const MultigridOptions&, const HostMatrix<T>&); \
  template const Matrix& finest_matrix(const Communicator&, const HostMatrix<T>&, const Nodes&, \
                                       Matrix&);                                                \
  template HostMatrix<T> from_finest(const Nodes&, const Layout&, const Layout&);
INSTANTIATE(float)
INSTANTIATE(double)
#undef INSTANTIATE

}  // namespace echelon::multigrid
