#include "solvers/sparse/properties.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "solvers/sparse/random.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

// An entry and its mirror image have opposite hashes, so an exactly Hermitian matrix sums to 0.
// This settles the common case in one pass, with no transpose.
template <class T>
bool mirrors_exactly(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated) {
  const Csr<T>& local = matrix.local;
  const auto bits = [](double part) { return std::bit_cast<std::uint64_t>(part + 0.0); };
  std::uint64_t sum = 0;
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex i) {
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
  });
  return comm.sum(sum) == 0;
}

template <class T>
std::vector<double> largest_in_rows(const Csr<T>& local) {
  std::vector<double> largest(local.rows(), 0.0);
  for (LocalIndex row = 0; row < local.rows(); ++row) {
    for (const T value : local.values_of(row)) {
      largest[row] = std::max<double>(largest[row], magnitude(value));
    }
  }
  return largest;
}

template <class T>
constexpr double mirror_tolerance = 64 * std::numeric_limits<Real<T>>::epsilon();

// Whether one of a few rows fails the test below already, which saves the transpose.
template <class T>
bool sample_differs(const Csr<T>& local, bool conjugated) {
  constexpr LocalIndex samples = 32;
  for (LocalIndex row = 0; row < local.rows(); row += 1 + local.rows() / samples) {
    double largest = 0;
    for (const T value : local.values_of(row))
      largest = std::max<double>(largest, magnitude(value));
    for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
      const LocalIndex column = local.columns[k];
      if (local.is_ghost(column)) continue;
      const auto others = local.columns_of(column);
      const auto found = std::ranges::find(others, row);
      const T mirrored =
          found != others.end() ? local.values_of(column)[found - others.begin()] : T{};
      const T difference = local.values[k] - (conjugated ? conjugate(mirrored) : mirrored);
      if (!(magnitude(difference) <= mirror_tolerance<T> * largest)) return true;
    }
  }
  return false;
}

// Rounding in entry (i, j) is measured against the smaller of the two rows' largest entries.
template <class T>
bool mirrors_closely(const Communicator& comm, const HostMatrix<T>& a, bool conjugated) {
  if (comm.any(sample_differs(a.local, conjugated))) return false;
  const HostMatrix<T> mirror = transposed(comm, a, conjugated);
  const std::vector<double> largest = largest_in_rows(a.local);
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
      if (!(magnitude(mine - mirrored) <= mirror_tolerance<T> * largest[row])) return true;
    }
  };
  return !first_row_where(comm, a.row_layout, row_differs);
}

}  // namespace

template <class T>
HostArray<T> diagonal_of(const HostMatrix<T>& matrix) {
  const Csr<T>& local = matrix.local;
  HostArray<T> diagonal(local.rows(), T{});
  for (LocalIndex row = 0; row < local.rows(); ++row) {
    read_ahead(local, row);
    const auto columns = local.columns_of(row);
    const auto found = std::find(columns.begin(), columns.end(), row);
    if (found != columns.end()) diagonal[row] = local.values_of(row)[found - columns.begin()];
  }
  return diagonal;
}

std::optional<GlobalIndex> lowest_row(const Communicator& comm, std::optional<GlobalIndex> mine) {
  constexpr GlobalIndex none = std::numeric_limits<GlobalIndex>::max();
  const GlobalIndex lowest = comm.min(mine.value_or(none));
  return lowest == none ? std::nullopt : std::optional(lowest);
}

template <class T>
bool is_hermitian(const Communicator& comm, const HostMatrix<T>& matrix) {
  return matrix.square() &&
         (mirrors_exactly(comm, matrix, true) || mirrors_closely(comm, matrix, true));
}

template <class T>
bool is_symmetric(const Communicator& comm, const HostMatrix<T>& matrix) {
  return matrix.square() &&
         (mirrors_exactly(comm, matrix, false) || mirrors_closely(comm, matrix, false));
}

#define INSTANTIATE(T)                                                   \
  template HostArray<T> diagonal_of(const HostMatrix<T>&);               \
  template bool is_symmetric(const Communicator&, const HostMatrix<T>&); \
  template bool is_hermitian(const Communicator&, const HostMatrix<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
