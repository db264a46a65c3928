#include "solvers/system/constant_sets.hpp"

#include <numeric>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

// The label of a column on which no constant null vector can be nonzero.
constexpr GlobalIndex grounded = -1;
constexpr int most_quick_rounds = 6;
// A row that sums to more holds its body well enough for the usual depth of corrections.
constexpr double weak_hold = 1e-3;

using Flags = std::vector<std::uint8_t>;

// Both over the row's size.
struct RowSum {
  double size;
  double room;  // the sum of the sizes that its terms could have

  bool is_within(double tolerance) const { return size <= tolerance * room; }
};

constexpr auto every_column = [](LocalIndex /*column*/) { return true; };

template <class W, class Chosen>
RowSum sum_of_row(const Csr<W>& a, const Scales& scales, LocalIndex row, Chosen chosen) {
  W sum{};
  double room = 0;
  for (Offset k = a.pointers[row]; k < a.pointers[row + 1]; ++k) {
    if (!chosen(a.columns[k])) continue;
    sum = sum + a.values[k];
    room += scales.has_columns ? PowerOfTwo(scales.columns[a.columns[k]])(1.0) : 1;
  }
  return {PowerOfTwo(-scales.rows[row])(sum_of_parts(sum)), room};
}

// The usual case, in about one look at each row: sweeps show that every column is tied to a row
// that does not sum to zero. If they do not, nothing is known.
template <class W>
bool quickly_grounded(const Communicator& comm, const HaloPlan& plan, const Csr<W>& a,
                      const Scales& scales, double tolerance) {
  if (comm.any(std::ranges::count(scales.has_diagonal, 0) > 0)) return false;
  Flags tied(a.own_columns + plan.ghost_count, 0);
  const auto reaches_tied = [&](LocalIndex row) {
    for (Offset k = a.pointers[row]; k < a.pointers[row + 1]; ++k) {
      if (tied[a.columns[k]] != 0 && (!scales.stores_zeros || a.values[k] != W{})) return true;
    }
    return false;
  };
  for (int round = 0; round < most_quick_rounds; ++round) {
    bool all_tied = true;
    bool any_tied = round > 0;
    for (LocalIndex step = 0; step < a.rows(); ++step) {
      const LocalIndex row = round % 2 == 0 ? step : a.rows() - 1 - step;
      if (tied[row] != 0) continue;
      read_ahead(a.columns_of(row).data(), a.length(row));
      const bool is_tied =
          (any_tied && reaches_tied(row)) ||
          (round == 0 && !sum_of_row(a, scales, row, every_column).is_within(tolerance));
      tied[row] = is_tied ? 1 : 0;
      all_tied &= is_tied;
      any_tied |= is_tied;
    }
    if (comm.all(all_tied)) return true;
    if (round == 0 && !comm.any(any_tied)) return false;
    std::ranges::copy(fetch_ghosts(comm, plan, tied.data()), tied.begin() + a.own_columns);
  }
  return false;
}

// Columns that share a row belong together. Each chosen one, own or ghost, gets the lowest index of
// its group, unless one of the group's rows does not sum to zero over the chosen columns.
template <class W>
std::vector<GlobalIndex> label_columns(const Communicator& comm, const HaloPlan& plan,
                                       const HostMatrix<W>& matrix, const Scales& scales,
                                       const Flags& chosen, double tolerance) {
  const Csr<W>& a = matrix.local;
  const auto count = static_cast<LocalIndex>(chosen.size());
  std::vector<LocalIndex> parent(count);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root_of = [&parent](LocalIndex j) {
    while (parent[j] != j) j = parent[j] = parent[parent[j]];
    return j;
  };
  std::vector<GlobalIndex> labels(count, grounded);
  for (LocalIndex j = 0; j < count; ++j) {
    if (chosen[j] != 0) labels[j] = matrix.global_column(j);
  }
  for (LocalIndex row = 0; row < a.rows(); ++row) {
    LocalIndex group = -1;
    for (Offset k = a.pointers[row]; k < a.pointers[row + 1]; ++k) {
      if (chosen[a.columns[k]] == 0 || a.values[k] == W{}) continue;
      const LocalIndex root = root_of(a.columns[k]);
      if (group < 0) group = root;
      parent[std::max(root, group)] = std::min(root, group);
      group = std::min(root, group);
    }
    const auto is_chosen = [&](LocalIndex j) { return chosen[j] != 0; };
    if (group >= 0 && labels[group] != grounded &&
        !sum_of_row(a, scales, row, is_chosen).is_within(tolerance)) {
      labels[group] = grounded;
    }
  }
  for (bool changed = true; changed;) {
    for (LocalIndex j = 0; j < count; ++j) {
      labels[root_of(j)] = std::min(labels[root_of(j)], labels[j]);
    }
    for (LocalIndex j = 0; j < count; ++j) labels[j] = labels[root_of(j)];
    const std::vector<GlobalIndex> before = labels;
    join_into_owners(comm, plan, labels, [](auto one, auto other) { return std::min(one, other); });
    std::ranges::copy(fetch_ghosts(comm, plan, labels.data()), labels.begin() + a.own_columns);
    changed = comm.any(labels != before);
  }
  return labels;
}

// The lowest labels in use on any rank, with one too many if they are not all.
std::vector<GlobalIndex> labels_in_use(const Communicator& comm, std::vector<GlobalIndex> labels) {
  const auto keep_lowest = [](std::vector<GlobalIndex>& list) {
    std::erase(list, grounded);
    list.erase(std::unique(list.begin(), list.end()), list.end());
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
    list.resize(std::min(list.size(), most_constant_sets + 1));
  };
  keep_lowest(labels);
  std::vector<GlobalIndex> all;
  for (const auto& [from, part] : comm.exchange(Mail<GlobalIndex>{{0, std::move(labels)}})) {
    all.insert(all.end(), part.begin(), part.end());
  }
  keep_lowest(all);
  comm.broadcast(all);
  return all;
}

}  // namespace

template <class W>
bool is_firmly_held(const Communicator& comm, const HostMatrix<W>& matrix, const Scales& scales) {
  const HaloPlan plan = plan_halo(comm, matrix.column_layout, matrix.ghosts);
  return quickly_grounded(comm, plan, matrix.local, scales, weak_hold);
}

template <class W>
ConstantSets constant_sets(const Communicator& comm, const HostMatrix<W>& matrix,
                           const Scales& scales) {
  const HaloPlan plan = plan_halo(comm, matrix.column_layout, matrix.ghosts);
  if (quickly_grounded(comm, plan, matrix.local, scales, null_tolerance)) return {};

  // What a set with a zero diagonal leaves of its component is a set too. Those labels are odd.
  Flags chosen(matrix.local.own_columns + plan.ghost_count, 1);
  std::vector<GlobalIndex> labels =
      label_columns(comm, plan, matrix, scales, chosen, null_tolerance);
  labels.resize(matrix.local.own_columns);
  for (GlobalIndex& label : labels) label = label == grounded ? grounded : 2 * label;
  if (comm.any(std::ranges::count(scales.has_diagonal, 0) > 0)) {
    chosen = with_ghosts(comm, plan, scales.has_diagonal);
    for (std::uint8_t& flag : chosen) flag ^= 1U;
    const std::vector<GlobalIndex> inner =
        label_columns(comm, plan, matrix, scales, chosen, null_tolerance);
    for (std::size_t j = 0; j < labels.size(); ++j) {
      if (inner[j] != grounded) labels[j] = 2 * inner[j] + 1;
    }
  }

  std::vector<GlobalIndex> used = labels_in_use(comm, labels);
  if (used.empty()) return {};
  ConstantSets found{.complete = used.size() <= most_constant_sets};
  if (!found.complete) used.pop_back();
  std::vector<std::int64_t> sizes(used.size(), 0);
  for (const GlobalIndex label : labels) {
    const auto place = std::ranges::lower_bound(used, label);
    const bool kept = place != used.end() && *place == label;
    found.set_of.push_back(kept ? static_cast<LocalIndex>(place - used.begin()) : -1);
    if (kept) ++sizes[found.set_of.back()];
  }
  comm.combine(Combine::sum, sizes);
  for (std::size_t s = 0; s < used.size(); ++s) found.sets.push_back({sizes[s], used[s] % 2 == 1});
  return found;
}

template <class W>
double weakest_hold(const Communicator& comm, const HostMatrix<W>& matrix, const Scales& scales) {
  const Csr<W>& a = matrix.local;
  const HaloPlan plan = plan_halo(comm, matrix.column_layout, matrix.ghosts);
  const std::vector<GlobalIndex> labels = label_columns(
      comm, plan, matrix, scales, Flags(a.own_columns + plan.ghost_count, 1), weak_hold);
  const std::vector<GlobalIndex> bodies = labels_in_use(comm, labels);
  std::vector<ExactSum> squares(bodies.size());
  for (LocalIndex row = 0; row < a.rows() && !bodies.empty(); ++row) {
    const RowSum sum = sum_of_row(a, scales, row, every_column);
    if (sum.is_within(null_tolerance)) continue;
    Offset k = a.pointers[row];
    while (a.values[k] == W{}) ++k;
    const auto body = std::ranges::lower_bound(bodies, labels[a.columns[k]]);
    if (body == bodies.end() || *body != labels[a.columns[k]]) continue;
    add_to(squares[body - bodies.begin()], sum.size * sum.size);
  }
  double least = 0;
  for (const double square : totals_of(comm, std::move(squares))) {
    if (square > 0 && (least == 0 || square < least)) least = square;
  }
  return std::sqrt(least);
}

#define INSTANTIATE(W)                                                                           \
  template bool is_firmly_held(const Communicator&, const HostMatrix<W>&, const Scales&);        \
  template ConstantSets constant_sets(const Communicator&, const HostMatrix<W>&, const Scales&); \
  template double weakest_hold(const Communicator&, const HostMatrix<W>&, const Scales&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
