#include "solvers/preconditioners/multigrid/dense_inverse.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "solvers/sparse/properties.hpp"

namespace echelon::multigrid {
namespace {

// Against a unit diagonal, a pivot this small is rounding error.
constexpr double least_pivot = 1e-11;

using DenseRows = std::vector<std::vector<double>>;

struct DenseLu {
  DenseRows factors;
  std::vector<std::size_t> rows;  // where each row and column of the factors came from
  std::vector<std::size_t> columns;
};

// Two entries at a time, as every processor can.
using EntryPair = double __attribute__((vector_size(2 * sizeof(double))));

EntryPair pair_at(const double* entries) {
  EntryPair pair;
  std::memcpy(&pair, entries, sizeof pair);
  return pair;
}

double largest_size_in(std::span<const double> row) {
  EntryPair lowest[2]{};
  EntryPair highest[2]{};
  std::size_t j = 0;
  for (; j + 4 <= row.size(); j += 4) {
#pragma GCC unroll 2
    for (std::size_t half = 0; half < 2; ++half) {
      const EntryPair pair = pair_at(&row[j + 2 * half]);
      lowest[half] = pair < lowest[half] ? pair : lowest[half];
      highest[half] = pair > highest[half] ? pair : highest[half];
    }
  }
  double largest = 0;
  for (; j < row.size(); ++j) largest = std::max(largest, std::fabs(row[j]));
  for (const EntryPair pair : {-lowest[0], -lowest[1], highest[0], highest[1]}) {
    largest = std::max({largest, pair[0], pair[1]});
  }
  return largest;
}

// Complete pivoting that favours the diagonal, so that a symmetric matrix is treated symmetrically.
void bring_up_pivot(DenseLu& lu, std::size_t k) {
  DenseRows& a = lu.factors;
  std::size_t row = k;
  std::size_t column = k;
  double best = 0;
  std::vector<std::size_t> places(a.size());  // of the matrix's columns in the factors
  for (std::size_t j = 0; j < a.size(); ++j) places[lu.columns[j]] = j;
  for (std::size_t i = k; i < a.size(); ++i) {
    const std::size_t diagonal = places[lu.rows[i]];
    const bool may_win = (diagonal >= k && 2 * std::fabs(a[i][diagonal]) > best) ||
                         largest_size_in(std::span(a[i]).subspan(k)) > best;
    if (!may_win) continue;
    for (std::size_t j = k; j < a.size(); ++j) {
      const double merit = std::fabs(a[i][j]) * (lu.rows[i] == lu.columns[j] ? 2 : 1);
      if (merit > best) std::tie(best, row, column) = std::tuple(merit, i, j);
    }
  }
  if (best < least_pivot) {
    a[k][k] = 1;
    return;
  }
  std::swap(a[k], a[row]);
  std::swap(lu.rows[k], lu.rows[row]);
  for (std::vector<double>& entries : a) std::swap(entries[k], entries[column]);
  std::swap(lu.columns[k], lu.columns[column]);
}

void subtract_multiple(std::span<double> from, double multiple, std::span<const double> row) {
  if (multiple == 0) return;
  std::size_t j = 0;
#pragma GCC unroll 2
  for (; j + 2 <= from.size(); j += 2) {
    const EntryPair difference = pair_at(&from[j]) - multiple * pair_at(&row[j]);
    std::memcpy(&from[j], &difference, sizeof difference);
  }
  if (j < from.size()) from[j] -= multiple * row[j];
}

DenseLu factor_densely(DenseRows matrix) {
  const std::size_t n = matrix.size();
  DenseLu lu{std::move(matrix), std::vector<std::size_t>(n)};
  std::iota(lu.rows.begin(), lu.rows.end(), 0);
  lu.columns = lu.rows;
  DenseRows& a = lu.factors;
  for (std::size_t k = 0; k < n; ++k) {
    bring_up_pivot(lu, k);
    for (std::size_t i = k + 1; i < n; ++i) {
      a[i][k] /= a[k][k];
      subtract_multiple(std::span(a[i]).subspan(k + 1), a[i][k], std::span(a[k]).subspan(k + 1));
    }
  }
  return lu;
}

DenseRows inverse_from(const DenseLu& lu) {
  const DenseRows& a = lu.factors;
  const std::size_t n = a.size();
  DenseRows inverse(n, std::vector<double>(n, 0.0));
  const auto x = [&](std::size_t i) -> std::vector<double>& { return inverse[lu.columns[i]]; };
  for (std::size_t i = 0; i < n; ++i) {
    x(i)[lu.rows[i]] = 1;
    for (std::size_t k = 0; k < i; ++k) subtract_multiple(x(i), a[i][k], x(k));
  }
  for (std::size_t i = n; i-- > 0;) {
    for (std::size_t k = i + 1; k < n; ++k) subtract_multiple(x(i), a[i][k], x(k));
    for (double& entry : x(i)) entry /= a[i][i];
  }
  return inverse;
}

}  // namespace

Matrix dense_inverse(const Matrix& a) {
  const LocalIndex n = a.local.rows();
  // Scaling rows by `left` and columns by its magnitude gives a unit diagonal.
  HostArray<double> left = diagonal_of(a);
  for (double& d : left) d = d == 0 ? 0 : std::copysign(1 / std::sqrt(std::fabs(d)), d);
  DenseRows scaled(n, std::vector<double>(n, 0.0));
  for (LocalIndex i = 0; i < n; ++i) {
    const SparseRow row = row_of(a.local, i);
    for (LocalIndex k = 0; k < row.length; ++k) {
      scaled[i][row.columns[k]] = left[i] * row.values[k] * std::fabs(left[row.columns[k]]);
    }
  }
  DenseRows inverse = inverse_from(factor_densely(std::move(scaled)));

  Matrix result{a.row_layout, a.column_layout};
  Csr<double>& local = result.local;
  local.own_columns = n;
  for (LocalIndex i = 0; i < n; ++i) {
    LocalIndex* columns = extend(local.columns, n);
    double* values = extend(local.values, n);
    for (LocalIndex j = 0; j < n; ++j) {
      columns[j] = j;
      values[j] = std::fabs(left[i]) * inverse[i][j] * left[j];
    }
    local.pointers.push_back(std::ssize(local.columns));
  }
  return result;
}

}  // namespace echelon::multigrid
