#include "solvers/structure/fixed_rows.hpp"

#include "comm/halo_plan.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// What a penalty leaves of the coupling between its unknown and the others.
constexpr double most_penalised_coupling = 1e-6;

template <class T>
RowKind kind_by_row_alone(const Csr<T>& a, LocalIndex row, double diagonal) {
  if (diagonal == 0) return RowKind::free;
  RowKind kind = RowKind::identity;
  for (Offset k = a.pointers[row]; k < a.pointers[row + 1]; ++k) {
    if (a.columns[k] == row || a.values[k] == T{}) continue;
    if (sum_of_parts(a.values[k]) > most_penalised_coupling * diagonal) return RowKind::free;
    kind = RowKind::penalty;
  }
  return kind;
}

// The size of each pivot, own and ghost. A zero diagonal entry counts as its Schur complement.
template <class T>
std::vector<double> pivot_sizes(const Communicator& comm, const HaloPlan& halo, const Csr<T>& a,
                                std::span<const T> diagonal) {
  std::vector<double> sizes(a.rows());
  std::ranges::transform(diagonal, sizes.begin(), [](T entry) { return sum_of_parts(entry); });
  const std::vector<double> plain = with_ghosts(comm, halo, sizes);
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    if (plain[i] > 0) continue;
    for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
      const double size = sum_of_parts(a.values[k]);
      if (plain[a.columns[k]] > 0) sizes[i] += size * (size / plain[a.columns[k]]);
    }
  }
  return with_ghosts(comm, halo, std::move(sizes));
}

// An unknown in small units also has a large diagonal entry. Unlike a penalty, it weighs on its
// neighbours as much as they do on themselves.
template <class T>
void free_false_penalties(const Communicator& comm, const HaloPlan& halo, const Csr<T>& a,
                          std::span<const T> diagonal, std::vector<RowKind>& kinds) {
  const std::vector<double> pivots = pivot_sizes(comm, halo, a, diagonal);
  std::vector<double> in_column(kinds.size(), 0.0);
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
      const LocalIndex j = a.columns[k];
      if (kinds[j] != RowKind::penalty || j == i) continue;
      in_column[j] = std::max<double>(in_column[j], sum_of_parts(a.values[k]));
    }
  }
  join_into_owners(comm, halo, in_column, [](double x, double y) { return std::max(x, y); });
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    if (kinds[i] != RowKind::penalty) continue;
    const double reach = in_column[i] / pivots[i];
    bool is_loose = reach <= most_penalised_coupling;
    for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
      is_loose = is_loose && reach * sum_of_parts(a.values[k]) <=
                                 most_penalised_coupling * pivots[a.columns[k]];
    }
    if (!is_loose) kinds[i] = RowKind::free;
  }
  std::ranges::copy(fetch_ghosts(comm, halo, kinds.data()), kinds.begin() + a.rows());
}

}  // namespace

template <class T>
std::optional<std::vector<RowKind>> find_fixed_rows(const Communicator& comm,
                                                    const HostMatrix<T>& matrix,
                                                    std::span<const T> diagonal) {
  const Csr<T>& a = matrix.local;
  std::vector<RowKind> kinds(a.rows());
  for_each_row(
      a, [&](LocalIndex i) { kinds[i] = kind_by_row_alone(a, i, sum_of_parts(diagonal[i])); });
  const auto count = [&](RowKind kind) {
    return comm.sum<GlobalIndex>(std::count(kinds.begin(), kinds.begin() + a.rows(), kind));
  };
  const auto is_mixed = [&] {
    const GlobalIndex free_rows = count(RowKind::free);
    return free_rows > 0 && free_rows < matrix.rows();
  };
  if (!is_mixed()) return std::nullopt;
  const HaloPlan halo = plan_halo(comm, matrix.column_layout, matrix.ghosts);
  kinds = with_ghosts(comm, halo, std::move(kinds));
  if (count(RowKind::penalty) > 0) free_false_penalties(comm, halo, a, diagonal, kinds);
  if (!is_mixed()) return std::nullopt;
  return kinds;
}

#define INSTANTIATE(T)                                          \
  template std::optional<std::vector<RowKind>> find_fixed_rows( \
      const Communicator&, const HostMatrix<T>&, std::span<const T>);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
