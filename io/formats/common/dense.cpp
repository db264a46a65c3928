#include "io/formats/common/dense.hpp"

#include <limits>
#include <numeric>

#include "solvers/sparse/assemble.hpp"

namespace echelon {
namespace {

constexpr GlobalIndex most_sparse_columns = 1024;

}  // namespace

template <class T>
HostVectors<T> as_vectors(const Communicator& comm, const HostMatrix<T>& matrix) {
  const GlobalIndex columns = matrix.columns();
  const bool dense = comm.sum(matrix.local.nonzeros()) / columns == matrix.rows();
  const bool is_operator = columns > most_sparse_columns || (matrix.square() && columns > 1);
  HostVectors<T> vectors;
  comm.agree([&] {
    if ((!dense && is_operator) || columns > std::numeric_limits<int>::max()) {
      throw bad_input(
          "it holds a sparse {} x {} matrix, and no vector\n"
          "  give a file with a dense array, one vector a column",
          matrix.rows(), columns);
    }
    vectors = HostVectors<T>(matrix.row_layout, static_cast<int>(columns));
    const Csr<T>& local = matrix.local;
    for (LocalIndex row = 0; row < local.rows(); ++row) {
      for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
        vectors.column(static_cast<int>(matrix.global_column(local.columns[k])))[row] =
            local.values[k];
      }
    }
  });
  return redistribute(comm, vectors, Layout::even(comm, matrix.rows()));
}

template <class T>
HostMatrix<T> as_matrix(const Communicator& comm, const HostVectors<T>& vectors) {
  HostMatrix<T> matrix;
  comm.agree([&] {
    MatrixBuilder<T> builder(vectors.layout,
                             column_layout_for(comm, vectors.layout, vectors.columns),
                             std::ssize(vectors.values));
    std::vector<GlobalIndex> columns(vectors.columns);
    std::iota(columns.begin(), columns.end(), 0);
    std::vector<T> values(vectors.columns);
    for (std::size_t row = 0; row < vectors.rows(); ++row) {
      for (int c = 0; c < vectors.columns; ++c) values[c] = vectors.column(c)[row];
      builder.add_row(columns, values);
    }
    matrix = builder.finish();
  });
  return rebalanced(comm, std::move(matrix));
}

#define INSTANTIATE(T)                                                           \
  template HostVectors<T> as_vectors(const Communicator&, const HostMatrix<T>&); \
  template HostMatrix<T> as_matrix(const Communicator&, const HostVectors<T>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
