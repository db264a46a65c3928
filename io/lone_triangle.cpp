#include "io/lone_triangle.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

// This rank's nonzeros below and above the diagonal. It may stop once both counts reach `enough`.
template <class T>
std::array<Offset, 2> count_sides(const HostMatrix<T>& matrix, Offset enough) {
  std::array<Offset, 2> counts{};
  const Csr<T>& local = matrix.local;
  for (LocalIndex i = 0; i < local.rows() && std::min(counts[0], counts[1]) < enough; ++i) {
    const GlobalIndex row = matrix.row_layout.to_global(i);
    for (Offset k = local.pointers[i]; k < local.pointers[i + 1]; ++k) {
      const GlobalIndex column = matrix.global_column(local.columns[k]);
      if (column != row && local.values[k] != T{}) ++counts[column < row ? 0 : 1];
    }
  }
  return counts;
}

template <class T>
T stored_at(const HostMatrix<T>& matrix, LocalIndex row, GlobalIndex column) {
  const auto global = [&](LocalIndex j) { return matrix.global_column(j); };
  const std::span<const LocalIndex> columns = matrix.local.columns_of(row);
  const auto found = std::ranges::lower_bound(columns, column, {}, global);
  if (found == columns.end() || global(*found) != column) return {};
  return matrix.local.values_of(row)[found - columns.begin()];
}

template <class T>
void check_image(T value, T image, GlobalIndex row, GlobalIndex column) {
  constexpr double rounding = 1e-12;
  if (value == T{} || magnitude(value - image) <= rounding * magnitude(value)) return;
  throw bad_input(
      "`symmetry` is given, but both triangles are stored, and the entry at row {}, column {} "
      "(counting from 0) does not match its mirror image\n"
      "  if the file holds the whole matrix, leave `symmetry` out",
      row, column);
}

}  // namespace

template <class T>
std::optional<Triangle> lone_triangle(const Communicator& comm, const HostMatrix<T>& matrix) {
  if (!matrix.square()) return std::nullopt;
  const std::array<Offset, 2> counts = count_sides(matrix, 1);
  const bool below = comm.any(counts[0] > 0);
  if (below == comm.any(counts[1] > 0)) return std::nullopt;
  return below ? Triangle::lower : Triangle::upper;
}

template <class T>
HostMatrix<T> with_both_triangles(const Communicator& comm, const HostMatrix<T>& matrix,
                                  Symmetry symmetry) {
  comm.agree([&] {
    if (matrix.square()) return;
    throw bad_input("a {} x {} matrix cannot have a symmetry\n  leave `symmetry` out",
                    matrix.rows(), matrix.columns());
  });
  const std::array<Offset, 2> counts = count_sides(matrix, std::numeric_limits<Offset>::max());
  const bool keep_lower = comm.sum(counts[0] - counts[1]) >= 0;
  const HostMatrix<T> image = transposed(comm, matrix, symmetry == Symmetry::hermitian);
  HostMatrix<T> whole;
  comm.agree([&] {
    MatrixBuilder<T> builder(matrix.row_layout, matrix.column_layout,
                             matrix.local.nonzeros() + image.local.nonzeros());
    std::vector<GlobalIndex> columns;
    std::vector<T> values;
    matrix.row_layout.for_each([&](LocalIndex i, GlobalIndex row) {
      columns.clear();
      values.clear();
      for (const HostMatrix<T>* from : {&matrix, &image}) {
        for (Offset k = from->local.pointers[i]; k < from->local.pointers[i + 1]; ++k) {
          const GlobalIndex column = from->global_column(from->local.columns[k]);
          const T value = from->local.values[k];
          const bool kept_side = column == row || (column < row) == keep_lower;
          if (column == row) check_diagonal(value, symmetry);
          if (kept_side == (from == &matrix)) {
            columns.push_back(column);
            values.push_back(value);
          } else if (from == &matrix) {
            check_image(value, stored_at(image, i, column), row, column);
          }
        }
      }
      builder.add_row(columns, values);
    });
    whole = builder.finish();
  });
  return rebalanced(comm, std::move(whole));
}

#define INSTANTIATE(T)                                                                       \
  template std::optional<Triangle> lone_triangle(const Communicator&, const HostMatrix<T>&); \
  template HostMatrix<T> with_both_triangles(const Communicator&, const HostMatrix<T>&, Symmetry);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
