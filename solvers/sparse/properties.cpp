#include "solvers/sparse/properties.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <limits>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

// The share of the entries that have a mirror image.
constexpr double nearly_symmetric = 0.8;

// An entry and its mirror image have opposite hashes, so an exactly Hermitian matrix sums to 0.
// This settles the common case in one pass, with no transpose.
template <class T>
bool mirrors_exactly(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated) {
  const Csr<T>& local = matrix.local;
  const auto bits = [](double part) { return std::bit_cast<std::uint64_t>(part + 0.0); };
  const auto hash_of_row = [&](LocalIndex row, GlobalIndex i) {
    std::uint64_t sum = 0;
    read_ahead(local, row);
    for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
      const GlobalIndex j = matrix.global_column(local.columns[k]);
      const T value = i < j && conjugated ? conjugate(local.values[k]) : local.values[k];
      if (value == T{} || (i == j && (!conjugated || imaginary_part(value) == 0))) continue;
      const std::uint64_t place =
          std::max(i, j) * 0x9e3779b97f4a7c15U + std::min(i, j) * 0xd1b54a32d192ed03U;
      std::uint64_t hash = place ^ bits(real_part(value));
      if constexpr (is_complex<T>) hash = scramble(hash) ^ bits(value.im);
      hash = scramble(hash);
      sum += i < j ? -hash : hash;
    }
    return sum;
  };
  return comm.sum(split_rows(local).sum([&](LocalIndex first, LocalIndex end) {
    std::uint64_t sum = 0;
    for_each_between(matrix.row_layout, first, end,
                     [&](LocalIndex row, GlobalIndex i) { sum += hash_of_row(row, i); });
    return sum;
  })) == 0;
}

template <class T>
HostArray<double> largest_in_rows(const Csr<T>& local) {
  HostArray<double> largest(local.rows());
  for_each_row(local, [&](LocalIndex row) {
    read_ahead(local.values_of(row).data(), local.length(row));
    double most = 0;
    for (const T value : local.values_of(row)) most = std::max<double>(most, magnitude(value));
    largest[row] = most;
  });
  return largest;
}

template <class T>
constexpr double assembly_rounding = 64 * std::numeric_limits<Real<T>>::epsilon();

// How far an entry may be from its mirror image: a part of the smaller of their rows' largest
// entries, and a part of its own size.
struct Tolerance {
  double of_row;
  double of_entry = 0;

  template <class T>
  bool admits(T entry, T image, double largest) const {
    return magnitude(entry - image) <= of_row * largest + of_entry * sum_of_parts(entry + image);
  }
};

// What is left of a matrix that was assembled in single precision, or stored with six digits.
template <class T>
constexpr Tolerance storage_rounding{std::max(0x1p-22, assembly_rounding<T>), 1e-5};

// For the entries whose mirror images are on this rank too. Rows are taken in order, so the next
// image to be met in each later row is its first that has not been.
template <class T>
bool own_block_mirrors(const Csr<T>& a, std::span<const double> largest, bool conjugated,
                       Tolerance tolerance) {
  std::vector<Offset> unmet(a.pointers.begin(), a.pointers.end() - 1);
  const auto matches = [&](LocalIndex i, LocalIndex j, T entry, T image) {
    return tolerance.admits(entry, conjugated ? conjugate(image) : image,
                            std::min(largest[i], largest[j]));
  };
  // Passes a row's entries before this column, which have no image.
  const auto advance = [&](LocalIndex row, LocalIndex column) {
    for (Offset& k = unmet[row]; k < a.pointers[row + 1]; ++k) {
      if (a.is_ghost(a.columns[k])) continue;
      if (a.columns[k] >= column) break;
      if (!matches(row, a.columns[k], a.values[k], T{})) return false;
    }
    return true;
  };
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    if (!advance(i, i)) return false;
    for (Offset k = unmet[i]; k < a.pointers[i + 1]; ++k) {
      const LocalIndex j = a.columns[k];
      if (a.is_ghost(j)) continue;
      if (!advance(j, i)) return false;
      const bool stored = unmet[j] < a.pointers[j + 1] && a.columns[unmet[j]] == i;
      if (!matches(i, j, a.values[k], stored ? a.values[unmet[j]++] : T{})) return false;
    }
  }
  return true;
}

// u^T (A - A^T) v for random u and v, in the units of the rows. It vanishes to the last digits if
// only assembly has rounded the matrix, which settles that case with no transpose.
template <class T>
bool skew_form_vanishes(const Communicator& comm, const HostMatrix<T>& matrix,
                        std::span<const double> largest) {
  constexpr double unit = 0x1p44;  // of the integers that make the sum the same in any order
  constexpr double most_sum = 1e-9;
  const Csr<T>& a = matrix.local;
  std::vector<std::array<double, 2>> vectors(a.rows());
  matrix.row_layout.for_each([&](LocalIndex i, GlobalIndex row) {
    const double weight = largest[i] > 0 ? 1 / std::sqrt(largest[i]) : 0;
    vectors[i] = {weight * (random_fraction(0, row) - 0.5),
                  weight * (random_fraction(1, row) - 0.5)};
  });
  vectors =
      with_ghosts(comm, plan_halo(comm, matrix.column_layout, matrix.ghosts), std::move(vectors));
  std::atomic<bool> in_range = true;
  const auto term_of = [&](LocalIndex i) -> std::uint64_t {
    read_ahead(a, i);
    double au = 0;
    double av = 0;
    for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
      au += a.values[k] * vectors[a.columns[k]][0];
      av += a.values[k] * vectors[a.columns[k]][1];
    }
    const double term = vectors[i][0] * av - vectors[i][1] * au;
    // A row that is empty, and a column that is not, would go unseen.
    if (largest[i] > 0 && std::fabs(term) < 0x1p62 / unit) {
      return static_cast<std::int64_t>(unit * term + std::copysign(0.5, term));
    }
    in_range.store(false, std::memory_order_relaxed);
    return 0;
  };
  const std::uint64_t sum = sum_over_rows(a, term_of);
  const auto total = static_cast<double>(static_cast<std::int64_t>(comm.sum(sum)));
  return comm.all(in_range) && std::fabs(total) <= most_sum * unit;
}

template <class T>
HostMatrix<T> ghost_entries_of(const HostMatrix<T>& matrix) {
  HostMatrix<T> part{matrix.row_layout, matrix.column_layout, {}, matrix.ghosts};
  const Csr<T>& all = matrix.local;
  part.local.own_columns = all.own_columns;
  for (LocalIndex row = 0; row < all.rows(); ++row) {
    for (Offset k = all.pointers[row]; k < all.pointers[row + 1]; ++k) {
      if (!all.is_ghost(all.columns[k])) continue;
      part.local.columns.push_back(all.columns[k]);
      part.local.values.push_back(all.values[k]);
    }
    part.local.pointers.push_back(std::ssize(part.local.columns));
  }
  return part;
}

template <class T>
bool mirrors_closely(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated,
                     Tolerance tolerance) {
  const HostArray<double> largest = largest_in_rows(matrix.local);
  if constexpr (!is_complex<T>) {
    if (tolerance.of_entry > 0 && skew_form_vanishes(comm, matrix, largest)) return true;
  }
  if (!comm.all(own_block_mirrors(matrix.local, largest, conjugated, tolerance))) return false;
  if (comm.all(matrix.ghosts.empty())) return true;
  const HostMatrix<T> a = ghost_entries_of(matrix);
  const HostMatrix<T> mirror = transposed(comm, a, conjugated);
  // A stored entry is compared from both of its rows, so each row checks against its own scale.
  const auto row_differs = [&](LocalIndex row) {
    Offset k = a.local.pointers[row];
    Offset m = mirror.local.pointers[row];
    const auto column = [row](const HostMatrix<T>& of, Offset at) {
      return at < of.local.pointers[row + 1] ? of.global_column(of.local.columns[at])
                                             : of.columns();
    };
    while (true) {
      const GlobalIndex j = std::min(column(a, k), column(mirror, m));
      if (j == a.columns()) return false;
      const T mine = column(a, k) == j ? a.local.values[k++] : T{};
      const T mirrored = column(mirror, m) == j ? mirror.local.values[m++] : T{};
      if (!tolerance.admits(mine, mirrored, largest[row])) return true;
    }
  };
  return !first_row_where(comm, a.row_layout, row_differs);
}

}  // namespace

template <class T>
HostArray<T> diagonal_of(const HostMatrix<T>& matrix) {
  const Csr<T>& local = matrix.local;
  HostArray<T> diagonal(local.rows());
  for_each_row(local, [&](LocalIndex row) {
    read_ahead(local, row);
    const auto columns = local.columns_of(row);
    const auto found = std::find(columns.begin(), columns.end(), row);
    diagonal[row] = found == columns.end() ? T{} : local.values_of(row)[found - columns.begin()];
  });
  return diagonal;
}

std::optional<GlobalIndex> lowest_row(const Communicator& comm, std::optional<GlobalIndex> mine) {
  constexpr GlobalIndex none = std::numeric_limits<GlobalIndex>::max();
  const GlobalIndex lowest = comm.min(mine.value_or(none));
  return lowest == none ? std::nullopt : std::optional(lowest);
}

template <class T>
bool is_hermitian(const Communicator& comm, const HostMatrix<T>& matrix) {
  return matrix.square() && (mirrors_exactly(comm, matrix, true) ||
                             mirrors_closely(comm, matrix, true, {assembly_rounding<T>}));
}

template <class T>
bool is_nearly_hermitian(const Communicator& comm, const HostMatrix<T>& matrix) {
  return matrix.square() && mirrors_closely(comm, matrix, true, storage_rounding<T>);
}

template <class T>
bool is_symmetric(const Communicator& comm, const HostMatrix<T>& matrix) {
  return matrix.square() && (mirrors_exactly(comm, matrix, false) ||
                             mirrors_closely(comm, matrix, false, {assembly_rounding<T>}));
}

// From a sample of the pairs {i, j}, which their numbers alone pick.
template <class T>
bool has_nearly_symmetric_pattern(const Communicator& comm, const HostMatrix<T>& matrix) {
  const auto one_in = static_cast<std::uint64_t>(1 + comm.sum(matrix.local.nonzeros()) / 20'000);
  const std::uint64_t limit = std::numeric_limits<std::uint64_t>::max() / one_in;
  Mail<std::uint64_t> sample;
  std::vector<std::uint64_t>& own = sample[0];
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex i) {
    for (const LocalIndex column : matrix.local.columns_of(row)) {
      const GlobalIndex j = matrix.global_column(column);
      const std::uint64_t pair = scramble(std::max(i, j) * matrix.rows() + std::min(i, j));
      if (i != j && pair <= limit) own.push_back(pair);
    }
  });
  std::vector<std::uint64_t> pairs;
  for (const auto& [rank, part] : comm.exchange(std::move(sample)))
    pairs.insert(pairs.end(), part.begin(), part.end());
  std::ranges::sort(pairs);
  const auto mirrored = 2 * std::ssize(std::ranges::unique(pairs));
  return comm.all(static_cast<double>(mirrored) >=
                  nearly_symmetric * static_cast<double>(pairs.size()));
}

#define INSTANTIATE(T)                                                                   \
  template HostArray<T> diagonal_of(const HostMatrix<T>&);                               \
  template bool is_nearly_hermitian(const Communicator&, const HostMatrix<T>&);          \
  template bool has_nearly_symmetric_pattern(const Communicator&, const HostMatrix<T>&); \
  template bool is_symmetric(const Communicator&, const HostMatrix<T>&);                 \
  template bool is_hermitian(const Communicator&, const HostMatrix<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
