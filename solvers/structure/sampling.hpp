#pragma once

#include <algorithm>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/random.hpp"

// Looks at a few rows or entries of a matrix.
namespace echelon {

// Calls visit(local row) for this rank's part of about 2,000 rows, which their numbers alone pick.
template <class Visit>
void for_each_sampled(const Layout& rows, Visit visit) {
  constexpr GlobalIndex sampled_rows = 2048;
  const GlobalIndex one_in = std::max<GlobalIndex>(rows.global_size() / sampled_rows, 1);
  const std::uint64_t bound = ~std::uint64_t{0} / static_cast<std::uint64_t>(one_in);
  rows.for_each([&](LocalIndex i, GlobalIndex row) {
    if (random_bits(0, row) <= bound) visit(i);
  });
}

// Entry (row, column) of a matrix, for a local row and a global column, or 0 if none is stored.
template <class T>
T entry_at(const HostMatrix<T>& matrix, LocalIndex row, GlobalIndex column) {
  const auto columns = matrix.local.columns_of(row);
  const auto global = [&matrix](LocalIndex j) { return matrix.global_column(j); };
  const auto found = std::ranges::lower_bound(columns, column, {}, global);
  if (found == columns.end() || global(*found) != column) return T{};
  return matrix.local.values_of(row)[found - columns.begin()];
}

template <class T>
T diagonal_at(const HostMatrix<T>& matrix, LocalIndex row) {
  return entry_at(matrix, row, matrix.row_layout.to_global(row));
}

}  // namespace echelon
