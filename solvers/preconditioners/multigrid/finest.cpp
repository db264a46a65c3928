#include "solvers/preconditioners/multigrid/finest.hpp"

#include "solvers/ordering/renumbering.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/rotations.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/summary.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// Gives each empty row a diagonal entry, like that of another row of its node.
void fill_missing_unknowns(const Communicator& comm, int unknowns, Matrix& a) {
  const Layout& layout = a.row_layout;
  HostVectors<double> diagonal(layout);
  diagonal.values = diagonal_of(a);
  std::vector<double> fillers(layout.local_size(), 0.0);
  std::vector<GlobalIndex> fellows(layout.local_size());
  for (int step = 1; step < unknowns; ++step) {
    layout.for_each([&](LocalIndex i, GlobalIndex row) {
      fellows[i] = row - row % unknowns + (row + step) % unknowns;
    });
    const HostVectors<double> theirs = picked_rows(comm, diagonal, layout, fellows);
    for (std::size_t i = 0; i < fillers.size(); ++i) {
      if (fillers[i] == 0) fillers[i] = theirs.values[i];
    }
  }
  comm.agree([&] {
    Csr<double>& rows = a.local;
    Offset added = 0;
    for (LocalIndex i = 0; i < rows.rows(); ++i) added += rows.length(i) == 0 ? 1 : 0;
    rows.columns.resize(rows.nonzeros() + added);
    rows.values.resize(rows.nonzeros() + added);
    for (LocalIndex i = rows.rows() - 1; added > 0; --i) {
      const Offset begin = rows.pointers[i];
      const Offset end = rows.pointers[i + 1];
      rows.pointers[i + 1] += added;
      for (Offset k = end - 1; k >= begin; --k) {
        rows.columns[k + added] = rows.columns[k];
        rows.values[k + added] = rows.values[k];
      }
      if (begin != end) continue;
      --added;
      rows.columns[begin + added] = i;
      rows.values[begin + added] = fillers[i];
    }
  });
}

}  // namespace

template <class T>
Nodes nodes_for(const Communicator& comm, const MultigridOptions& options,
                const HostMatrix<T>& given) {
  Nodes stated{given.rows(), options.block_size.value_or(1)};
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
  } else if (nodes.completion) {
    copy = renumbered(comm, *a, *nodes.completion, *nodes.completion);
    fill_missing_unknowns(comm, nodes.unknowns, copy);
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
  given.for_each([&](LocalIndex i, GlobalIndex row) {
    const GlobalIndex column =
        nodes.completion ? nodes.completion->numbers[i] : nodes.interleaved_row(row);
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
    const Layout& outer = nodes.completion ? nodes.completion->from : layout;
    check_near_nullspace_fits(outer.global_size(), given->layout.global_size(), given->columns);
    unknowns.modes = redistribute(comm, *given, outer);
    if (nodes.completion || !nodes.is_interleaved()) {
      const Matrix back = from_finest<double>(nodes, layout, outer);
      unknowns.modes = multiply(comm, transposed(comm, back, false), unknowns.modes);
    }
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
