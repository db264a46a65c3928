#include "solvers/direct/plan.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "solvers/direct/numeric/front_matrix.hpp"
#include "solvers/direct/numeric/panel.hpp"
#include "solvers/direct/numeric/schedule.hpp"
#include "solvers/direct/scaling.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

// Columns that differ by more have units of their own. Only a matching's scales undo those, and
// without them a true pivot could pass for rounding.
constexpr double widest_column_scale = 1 << 20;

int flops_per_multiplication(const DirectPlan& plan) {
  return (plan.symmetry == FactorSymmetry::general ? 4 : 2) * (plan.complex ? 4 : 1);
}

template <class T>
FactorSymmetry symmetry_of(const Communicator& comm, const HostMatrix<T>& matrix) {
  if (is_hermitian(comm, matrix)) return FactorSymmetry::hermitian;
  return is_complex<T> && is_symmetric(comm, matrix) ? FactorSymmetry::symmetric
                                                     : FactorSymmetry::general;
}

// On the diagonal, once the plan has moved the rows.
template <class T>
bool has_weak_pivot(const Communicator& comm, const HostMatrix<T>& matrix, const DirectPlan& plan,
                    const PivotScaling& scaling) {
  const Csr<T>& local = matrix.local;
  const auto is_weak = [&](LocalIndex row) {
    const auto columns = local.columns_of(row);
    const auto pivot =
        !plan.is_matched()
            ? std::ranges::find(columns, row)
            : std::ranges::find(columns, plan.matched_row[matrix.row_layout.to_global(row)],
                                [&](LocalIndex column) { return matrix.global_column(column); });
    if (pivot == columns.end()) return true;
    const double size = sum_of_parts(local.values_of(row)[pivot - columns.begin()]);
    return size * scaling.columns[*pivot] * scaling.rows[row] < 2 * pivot_threshold;
  };
  return first_row_where(comm, matrix.row_layout, is_weak).has_value();
}

template <class T>
bool needs_matching(const Communicator& comm, const HostMatrix<T>& matrix) {
  if (matrix.rows() + comm.sum(matrix.local.nonzeros()) > gather_limit) return false;
  const PivotScaling scaling = scale_for_pivoting(comm, matrix, DirectPlan{});
  if (!has_weak_pivot(comm, matrix, DirectPlan{}, scaling)) return false;
  const auto is_far = [](double factor) { return factor > widest_column_scale; };
  return comm.any(std::ranges::any_of(scaling.columns, is_far)) ||
         !has_nearly_symmetric_pattern(comm, matrix);
}

// The whole of a distributed array, on every rank.
template <class Out, class In>
std::vector<Out> on_all_ranks(const Communicator& comm, const Layout& layout,
                              const std::vector<In>& own) {
  std::vector<std::int64_t> all(layout.global_size(), 0);
  layout.for_each([&](LocalIndex local, GlobalIndex global) { all[global] = own[local]; });
  comm.combine(Combine::sum, all);
  return {all.begin(), all.end()};
}

std::optional<Analysis> analyse_for(const Communicator& comm, const DistributedPattern& pattern,
                                    const DirectPlan& plan, double most_flops,
                                    bool is_sampled = false) {
  if (std::isinf(most_flops)) return analyse(comm, pattern, flops_per_multiplication(plan));
  if (!is_sampled && is_plainly_beyond(comm, pattern, flops_per_multiplication(plan), most_flops))
    return std::nullopt;
  return analyse_within(comm, pattern, flops_per_multiplication(plan), most_flops);
}

std::optional<Analysis> analyse_matched(const Communicator& comm, Weights weights, DirectPlan& plan,
                                        double most_flops, Log& log) {
  const TwoSided matching = weighted_matching(comm, weights, log);
  plan.matched_row = on_all_ranks<LocalIndex>(comm, weights.row_layout, matching.rows.numbers);
  plan.column_exponents = on_all_ranks<int>(comm, weights.row_layout, matching.columns.exponents);
  weights = renumbered(comm, weights, matching.rows, matching.columns);
  return analyse_for(comm, {weights.row_layout, weights.local, weights.ghosts}, plan, most_flops);
}

// Which fronts the threads of their rank take by themselves.
std::vector<bool> fronts_in_branches(std::span<const Front> fronts, int ranks, int threads) {
  std::vector<std::vector<LocalIndex>> lone_of_rank(ranks);
  for (LocalIndex number = 0; number < std::ssize(fronts); ++number) {
    if (fronts[number].ranks == 1) lone_of_rank[fronts[number].first_rank].push_back(number);
  }
  std::vector<bool> in_branch(fronts.size());
  for (const std::vector<LocalIndex>& lone : lone_of_rank) {
    const Branches branches = branches_of(fronts, lone, threads);
    for (const Branch& branch : branches.ascending) {
      for (LocalIndex k = branch.first; k < branch.end; ++k) in_branch[lone[k]] = true;
    }
  }
  return in_branch;
}

}  // namespace

std::int64_t DirectPlan::nonzeros() const { return nonzeros_with(analysis.cost.entries); }
double DirectPlan::flops() const { return flops_with(analysis.cost.multiplications); }

std::int64_t DirectPlan::nonzeros_with(std::int64_t entries) const {
  return symmetry == FactorSymmetry::general ? 2 * entries - std::ssize(analysis.position)
                                             : entries;
}

double DirectPlan::flops_with(double multiplications) const {
  return multiplications * flops_per_multiplication(*this);
}

template <class T>
std::shared_ptr<const DirectPlan> plan_direct(const Communicator& comm, const HostMatrix<T>& matrix,
                                              Log& log, std::shared_ptr<const DirectPlan> earlier,
                                              double most_flops, bool looks_symmetric) {
  auto plan = std::make_shared<DirectPlan>(
      DirectPlan{.symmetry = FactorSymmetry::hermitian, .complex = is_complex<T>});
  const DistributedPattern pattern{matrix.row_layout, matrix.local, matrix.ghosts};
  const bool samples_first = looks_symmetric && !earlier;
  if (samples_first &&
      is_plainly_beyond(comm, pattern, flops_per_multiplication(*plan), most_flops))
    return nullptr;
  plan->symmetry = symmetry_of(comm, matrix);
  const bool same_kind = earlier && earlier->symmetry == plan->symmetry;
  if (same_kind && earlier->is_matched()) {
    if (!has_weak_pivot(comm, matrix, *earlier, scale_for_pivoting(comm, matrix, *earlier)))
      return earlier;
    earlier.reset();
  }
  const bool matches = plan->symmetry == FactorSymmetry::general && needs_matching(comm, matrix);
  if (same_kind && earlier && !matches) return earlier;
  std::optional<Analysis> analysis =
      matches ? analyse_matched(comm, weights_of(matrix), *plan, most_flops, log)
              : analyse_for(comm, pattern, *plan, most_flops, samples_first);
  if (!analysis) return nullptr;
  plan->analysis = std::move(*analysis);
  return plan;
}

template <class T>
std::shared_ptr<const DirectPlan> plan_with_matching(const Communicator& comm,
                                                     const HostMatrix<T>& matrix, double most_flops,
                                                     Log& log) {
  if (matrix.rows() + comm.sum(matrix.local.nonzeros()) > gather_limit) return nullptr;
  auto plan = std::make_shared<DirectPlan>(DirectPlan{.complex = is_complex<T>});
  auto analysis = analyse_matched(comm, weights_of(matrix), *plan, most_flops, log);
  if (!analysis) return nullptr;
  plan->analysis = std::move(*analysis);
  return plan->flops() <= most_flops ? plan : nullptr;
}

std::vector<std::int64_t> direct_peak_bytes(const DirectPlan& plan, int ranks,
                                            std::size_t entry_bytes, int threads) {
  // Each position's number, front, place and share of the solves' arrays.
  constexpr double bytes_per_row = 16;
  constexpr double bytes_per_front_row = 12;
  std::vector<Front> fronts = plan.analysis.fronts;
  assign_ranks(fronts, ranks);
  const bool general = plan.symmetry == FactorSymmetry::general;
  std::vector<LocalIndex> order(fronts.size());
  std::iota(order.begin(), order.end(), 0);
  sort_in_turn(fronts, order);

  std::vector<double> held(ranks,
                           bytes_per_row * static_cast<double>(plan.analysis.position.size()));
  std::vector<double> peak = held;
  std::vector<std::vector<std::pair<LocalIndex, double>>> waiting(
      fronts.size());  // children's bytes
  const auto add = [&](const Front& front, double bytes, double scratch = 0) {
    for (int rank = front.first_rank; rank < front.first_rank + front.ranks; ++rank) {
      held[rank] += bytes / front.ranks;
      peak[rank] = std::max(peak[rank], held[rank] + scratch);
    }
  };
  // Returns what the front needs beside its factor.
  const auto take = [&](LocalIndex number) {
    const Front& front = fronts[number];
    const double size = front.pivots + front.border;
    const auto entry = static_cast<double>(entry_bytes);
    const double left = front.border *
                        (general ? size : std::min(size, (front.border + block_columns) / 2.0)) *
                        entry;
    const double factor = static_cast<double>(cost_of(front.pivots, front.border).entries) *
                          (general ? 2 : 1) * entry;
    const double scratch = 7 * size * std::min(front.pivots, block_columns) * entry;
    add(front, factor + left + size * bytes_per_front_row, scratch);
    for (const auto& [child, bytes] : std::exchange(waiting[number], {}))
      add(fronts[child], -bytes);
    if (front.parent >= 0) waiting[front.parent].emplace_back(number, left);
    return left + scratch;
  };

  // At worst, all threads are in a large front as the branches end. Each has a place for every
  // position.
  const std::vector<bool> in_branch = fronts_in_branches(fronts, ranks, threads);
  const auto places = static_cast<double>(sizeof(LocalIndex) * plan.analysis.position.size());
  std::vector<double> of_a_thread(ranks, 0);
  for (const LocalIndex number : order) {
    double& most = of_a_thread[fronts[number].first_rank];
    if (in_branch[number]) most = std::max(most, places + take(number));
  }
  for (int rank = 0; rank < ranks; ++rank)
    peak[rank] = std::max(peak[rank], held[rank] + (threads - 1) * of_a_thread[rank]);
  // What the branches leave lies scattered, and larger blocks fit into only about half of its room.
  for (const auto& children : waiting) {
    for (const auto& [child, bytes] : children) add(fronts[child], bytes / 2);
  }
  for (const LocalIndex number : order) {
    if (!in_branch[number]) take(number);
  }
  return {peak.begin(), peak.end()};
}

#define INSTANTIATE(T)                                                                            \
  template std::shared_ptr<const DirectPlan> plan_with_matching(                                  \
      const Communicator&, const HostMatrix<T>&, double, Log&);                                   \
  template std::shared_ptr<const DirectPlan> plan_direct(                                         \
      const Communicator&, const HostMatrix<T>&, Log&, std::shared_ptr<const DirectPlan>, double, \
      bool);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
