#include "solvers/sparse/host_matrix.hpp"

#include <algorithm>
#include <atomic>
#include <limits>
#include <numeric>

#include "solvers/sparse/refusals.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

void renumber_ghosts(Pattern& local, std::span<const LocalIndex> new_columns) {
  for_each_index(local.columns.size(), [columns = local.columns.data(), own = local.own_columns,
                                        new_columns](std::size_t k) {
    if (columns[k] >= own) columns[k] = new_columns[columns[k] - own];
  });
}

}  // namespace

void drop_unused_ghosts(Pattern& local, std::vector<GlobalIndex>& ghosts) {
  if (ghosts.empty()) return;
  std::vector<LocalIndex> renumbered(ghosts.size(), -1);
  for_each_index(local.columns.size(), [columns = local.columns.data(), own = local.own_columns,
                                        used = renumbered.data()](std::size_t k) {
    if (columns[k] >= own)
      std::atomic_ref(used[columns[k] - own]).store(0, std::memory_order_relaxed);
  });
  LocalIndex kept = 0;
  for (std::size_t g = 0; g < ghosts.size(); ++g) {
    if (renumbered[g] < 0) continue;
    renumbered[g] = local.own_columns + kept;
    ghosts[kept++] = ghosts[g];
  }
  if (kept == std::ssize(ghosts)) return;
  ghosts.resize(kept);
  renumber_ghosts(local, renumbered);
}

Error infinite_sum(GlobalIndex row, GlobalIndex column) {
  return bad_input(
      "the entries repeated at row {}, column {} (counting from 0) add up to infinity\n"
      "  scale the matrix down",
      row, column);
}

Error too_many_columns() {
  return machine_error("one rank's rows touch over 2^31 columns\n  use twice as many ranks");
}

Layout column_layout_for(const Communicator& comm, const Layout& row_layout, GlobalIndex columns) {
  return columns == row_layout.global_size() ? row_layout : Layout::even(comm, columns);
}

template <class T>
MatrixBuilder<T>::MatrixBuilder(Layout row_layout, Layout column_layout, Offset expected_nonzeros)
    : matrix_{std::move(row_layout), std::move(column_layout)} {
  matrix_.local.own_columns = matrix_.column_layout.local_size();
  matrix_.local.pointers.reserve(matrix_.row_layout.local_size() + 1);
  matrix_.local.columns.reserve(expected_nonzeros);
  matrix_.local.values.reserve(expected_nonzeros);
}

template <class T>
void MatrixBuilder<T>::add_row(std::span<const GlobalIndex> columns, std::span<const T> values) {
  if (std::ranges::adjacent_find(columns, std::greater_equal<>()) == columns.end()) {
    add_sorted_row(columns, values);
    return;
  }
  order_.resize(columns.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::sort(order_.begin(), order_.end(), [&](std::size_t a, std::size_t b) {
    return std::pair(columns[a], a) < std::pair(columns[b], b);
  });
  sorted_columns_.clear();
  sorted_values_.clear();
  for (const std::size_t k : order_) {
    if (sorted_columns_.empty() || sorted_columns_.back() != columns[k]) {
      sorted_columns_.push_back(columns[k]);
      sorted_values_.push_back(values[k]);
      continue;
    }
    sorted_values_.back() = sorted_values_.back() + values[k];
    if (!is_finite(sorted_values_.back())) {
      throw infinite_sum(matrix_.row_layout.to_global(matrix_.local.rows()), columns[k]);
    }
  }
  add_sorted_row(sorted_columns_, sorted_values_);
}

template <class T>
void MatrixBuilder<T>::add_sorted_row(std::span<const GlobalIndex> columns,
                                      std::span<const T> values) {
  Csr<T>& local = matrix_.local;
  const Offset first = local.nonzeros();
  const Offset end = first + std::ssize(columns);
  local.columns.resize(end);
  local.values.resize(end);
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const LocalIndex own = matrix_.column_layout.to_local(columns[k]);
    local.columns[first + k] = own >= 0 ? own : ghost_column(columns[k]);
    local.values[first + k] = values[k];
  }
  local.pointers.push_back(end);
}

template <class T>
LocalIndex MatrixBuilder<T>::ghost_column(GlobalIndex column) {
  const Offset next = matrix_.local.own_columns + std::ssize(matrix_.ghosts);
  if (next >= std::numeric_limits<LocalIndex>::max()) {
    throw too_many_columns();
  }
  const auto [place, is_new] = ghost_columns_.try_emplace(column, static_cast<LocalIndex>(next));
  if (is_new) matrix_.ghosts.push_back(column);
  return place->second;
}

template <class T>
HostMatrix<T> MatrixBuilder<T>::finish() {
  Csr<T>& local = matrix_.local;
  if (local.rows() != matrix_.row_layout.local_size()) {
    throw std::logic_error("a matrix was built with the wrong number of rows");
  }
  if (matrix_.ghosts.empty()) return std::move(matrix_);

  // Ghosts were numbered as they came.
  std::vector<std::pair<int, GlobalIndex>> sorted;
  sorted.reserve(matrix_.ghosts.size());
  for (const GlobalIndex ghost : matrix_.ghosts) {
    sorted.emplace_back(matrix_.column_layout.owner(ghost), ghost);
  }
  std::sort(sorted.begin(), sorted.end());
  std::vector<LocalIndex> renumbered(sorted.size());
  for (LocalIndex g = 0; g < std::ssize(sorted); ++g) {
    matrix_.ghosts[g] = sorted[g].second;
    renumbered[ghost_columns_[sorted[g].second] - local.own_columns] = local.own_columns + g;
  }
  renumber_ghosts(local, renumbered);
  return std::move(matrix_);
}

template <class To, class From>
HostMatrix<To> convert_matrix(const Communicator& comm, const HostMatrix<From>& matrix) {
  HostMatrix<To> result{matrix.row_layout, matrix.column_layout, {}, matrix.ghosts};
  comm.agree([&] {
    const Csr<From>& local = matrix.local;
    static_cast<Pattern&>(result.local) = copy_of(local);
    result.local.values.resize(local.nonzeros());
    for_each_row(local, [&](LocalIndex row) {
      for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
        result.local.values[k] = convert<To>(local.values[k]);
        if (is_finite(result.local.values[k])) continue;
        throw bad_input(
            "the entry of size {:g} at row {}, column {} (counting from 0) is too large for single "
            "precision\n  use `precision: double`, or scale the matrix",
            magnitude(local.values[k]), matrix.row_layout.to_global(row),
            matrix.global_column(local.columns[k]));
      }
    });
  });
  return result;
}

#define INSTANTIATE(T)             \
  template class MatrixBuilder<T>; \
  template HostMatrix<T> convert_matrix<T>(const Communicator&, const HostMatrix<Wide<T>>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE
template HostMatrix<Complex64> convert_matrix<Complex64>(const Communicator&,
                                                         const HostMatrix<double>&);

}  // namespace echelon
