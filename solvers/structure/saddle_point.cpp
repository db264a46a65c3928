#include "solvers/structure/saddle_point.hpp"

#include <array>
#include <numeric>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/structure/sampling.hpp"
#include "solvers/structure/skew.hpp"

namespace echelon {
namespace saddle {
namespace {

// Entries and sums below this part of their row are rounding error, even in a file of six digits.
constexpr double negligible = 1e-5;
// A mass term counts from this many times the lowest eigenvalue of a plane Laplacian, roughly.
constexpr double least_mass_term = 30;
// Convection counts once a cell's Peclet number, times the cells across a plane domain, is this.
constexpr double least_reynolds_number = 8;

template <class T>
bool is_coupled(const Csr<T>& a, LocalIndex i) {
  for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
    if (a.columns[k] != i && a.values[k] != 0) return true;
  }
  return false;
}

// The coupled rows with a negative, a zero and a positive diagonal entry.
struct Signs {
  std::array<std::int64_t, 3> rows{};

  void count(double diagonal) { ++rows[diagonal < 0 ? 0 : diagonal == 0 ? 1 : 2]; }
  bool are_mixed() const { return std::ranges::count(rows, 0) < 2; }
  double commoner() const { return rows[0] > rows[2] ? -1 : 1; }
};

// Counts over the sampled rows of the first field that are coupled.
enum Tally { seen, constrained, gradients, beyond_diagonal, balanced, heavy, tallies };
using Tallies = std::array<std::int64_t, tallies>;

template <class T>
void tally_row(const HostMatrix<T>& matrix, std::span<const std::uint8_t> fields, LocalIndex i,
               double least_mass, Tallies& counts) {
  const Csr<T>& a = matrix.local;
  std::array<double, 2> sums{};
  std::array<double, 2> norms{};
  for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
    const LocalIndex j = a.columns[k];
    sums[fields[j]] += a.values[k];
    if (j != i) norms[fields[j]] += std::fabs(a.values[k]);
  }
  ++counts[seen];
  counts[constrained] += norms[1] > 0 ? 1 : 0;
  counts[gradients] += std::fabs(sums[1]) < negligible * norms[1] ? 1 : 0;
  const double size = std::fabs(diagonal_at(matrix, i));
  if (norms[0] <= negligible * size) return;
  ++counts[beyond_diagonal];
  counts[balanced] += std::fabs(sums[0]) <= least_mass * size ? 1 : 0;
  counts[heavy] += std::fabs(sums[0]) >= size / 2 ? 1 : 0;
}

// A third is enough, since rows beside a fixed boundary do not sum to zero. A quarter would be too
// few, since so many of a quadratic mass matrix's do.
bool rows_balance(const Tallies& counts) { return 3 * counts[balanced] >= counts[beyond_diagonal]; }

FirstBlock kind_from(const Tallies& counts, double skew, GlobalIndex second_rows) {
  const std::int64_t rows = counts[beyond_diagonal];
  if (50 * rows <= counts[seen]) return FirstBlock::mass_like;
  const bool balances = rows_balance(counts);
  if (!balances && 2 * counts[heavy] >= rows) return FirstBlock::mass_like;
  if (skew * std::sqrt(static_cast<double>(second_rows)) > least_reynolds_number) {
    return FirstBlock::convective;
  }
  return balances ? FirstBlock::elliptic : FirstBlock::both;
}

}  // namespace
}  // namespace saddle

template <class T>
std::vector<std::uint8_t> find_fields(const Communicator& comm, const HostMatrix<T>& matrix) {
  const HostArray<T> diagonal = diagonal_of(matrix);
  std::vector<std::uint8_t> fields(diagonal.size());
  saddle::Signs signs;
  for (LocalIndex i = 0; i < matrix.local.rows(); ++i) {
    fields[i] = diagonal[i] == 0 || saddle::is_coupled(matrix.local, i) ? 1 : 0;
    if (fields[i] != 0) signs.count(diagonal[i]);
  }
  comm.combine(Combine::sum, signs.rows);
  for (LocalIndex i = 0; i < matrix.local.rows(); ++i) {
    if (signs.commoner() * diagonal[i] > 0) fields[i] = 0;
  }
  return fields;
}

template <class T>
SaddlePoint examine_saddle_point(const Communicator& comm, const HostMatrix<T>& matrix,
                                 std::span<const std::uint8_t> fields) {
  using namespace saddle;  // NOLINT(google-build-using-namespace)
  SaddlePoint found;
  found.second_rows = comm.sum<GlobalIndex>(std::ranges::count(fields, 1));
  found.first_rows = matrix.rows() - found.second_rows;
  const HaloPlan halo = plan_halo(comm, matrix.column_layout, matrix.ghosts);
  const auto of_columns = with_ghosts(comm, halo, std::vector(fields.begin(), fields.end()));

  const auto cells = static_cast<double>(found.second_rows > 0 ? found.second_rows : matrix.rows());
  const double least_mass = std::clamp(least_mass_term / cells, negligible, 0.01);
  Tallies counts{};
  for_each_sampled(matrix.row_layout, [&](LocalIndex i) {
    if (fields[i] != 0 || !is_coupled(matrix.local, i)) return;
    tally_row(matrix, of_columns, i, least_mass, counts);
  });
  comm.combine(Combine::sum, counts);

  found.first_block = kind_from(counts, skew_share<T>(comm, matrix, of_columns), found.second_rows);
  found.has_mass_term = found.first_block == FirstBlock::mass_like || !rows_balance(counts);
  // Multigrid on B D^-1 G needs G to annihilate constants, and the Schur complement's diagonal
  // does not.
  const bool is_divergence = found.first_block == FirstBlock::elliptic
                                 ? 2 * counts[constrained] > counts[seen]
                                 : 5 * counts[gradients] > 2 * counts[seen];
  found.suits_schur = is_divergence && 5 * found.second_rows <= 4 * found.first_rows &&
                      100 * found.second_rows >= found.first_rows;
  return found;
}

template <class T>
std::optional<SaddlePoint> find_saddle_point(const Communicator& comm,
                                             const HostMatrix<T>& matrix) {
  if constexpr (is_complex<T>) {
    return std::nullopt;
  } else {
    saddle::Signs signs;
    for_each_sampled(matrix.row_layout, [&](LocalIndex i) {
      if (saddle::is_coupled(matrix.local, i)) signs.count(diagonal_at(matrix, i));
    });
    comm.combine(Combine::sum, signs.rows);
    if (!signs.are_mixed()) return std::nullopt;
    return examine_saddle_point(comm, matrix, find_fields(comm, matrix));
  }
}

#define INSTANTIATE(T) \
  template std::optional<SaddlePoint> find_saddle_point(const Communicator&, const HostMatrix<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T)                                                                       \
  template std::vector<std::uint8_t> find_fields(const Communicator&, const HostMatrix<T>&); \
  template SaddlePoint examine_saddle_point(const Communicator&, const HostMatrix<T>&,       \
                                            std::span<const std::uint8_t>);
INSTANTIATE(float)
INSTANTIATE(double)
#undef INSTANTIATE

}  // namespace echelon
