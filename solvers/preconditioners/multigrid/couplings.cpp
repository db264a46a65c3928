#include "solvers/preconditioners/multigrid/couplings.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

// A diagonal dominates its row from this many times the sum of the rest.
constexpr double dominance = 5;
// However large a row's entries of the wrong sign, this share of its largest pull is strong.
constexpr double surely_strong_share = 0.6;
// A hub is so many times as long as the mean row, and no shorter than this.
constexpr Offset hub_ratio = 16;
constexpr Offset shortest_hub = 200;
// A hub's bar is this far above its entries. It is finite, so that a row with no other neighbour
// can still join the hub's aggregate.
constexpr double hub_bar_factor = 0x1p40;

struct RowSummary {
  double diagonal = 0;
  double norm = 0;
  // Of the other entries and 0.
  double lowest = 0;
  double highest = 0;
};

// Two entries at a time, as every processor can.
ECHELON_INLINE RowSummary summarise_row(SparseRow row, LocalIndex i) {
  using Pair = double __attribute__((vector_size(16)));
  using Bits = std::int64_t __attribute__((vector_size(16)));
  using Columns = LocalIndex __attribute__((vector_size(16)));
  Bits diagonal{};
  Pair norm{};
  Pair lowest{};
  Pair highest{};
  const auto take = [&](Pair values, Columns columns) {
    const auto bits = std::bit_cast<Bits>(values);
    const Bits on = std::bit_cast<Bits>(columns == i) & bits;
    const auto off = std::bit_cast<Pair>(bits ^ on);
    diagonal |= on;
    norm += std::bit_cast<Pair>(bits & std::numeric_limits<std::int64_t>::max());
    lowest = lowest < off ? lowest : off;
    highest = highest > off ? highest : off;
  };
  LocalIndex k = 0;
  for (; k + 2 <= row.length; k += 2) {
    const Columns two{row.columns[k], row.columns[k + 1]};
    take(Pair{row.values[k], row.values[k + 1]}, __builtin_shufflevector(two, two, 0, 0, 1, 1));
  }
  if (k < row.length) take(Pair{row.values[k]}, Columns{} + row.columns[k]);
  return {std::bit_cast<double>(diagonal[0] | diagonal[1]), norm[0] + norm[1],
          std::min(lowest[0], lowest[1]), std::max(highest[0], highest[1])};
}

}  // namespace

Couplings::Couplings(const Communicator& comm, const Matrix& a, double threshold)
    : halo(plan_halo(comm, a.column_layout, a.ghosts)),
      hub_length(std::max(shortest_hub, hub_ratio * comm.sum(a.local.nonzeros()) /
                                            std::max<GlobalIndex>(a.rows(), 1))),
      inverse(a.local.rows()),
      bar(a.local.rows() + a.ghosts.size()),
      dominated(a.local.rows()) {
  measure(comm, a, threshold);
}

void Couplings::measure(const Communicator& comm, const Matrix& a, double threshold) {
  Extremes most = split_rows(a.local).reduce(
      [&](LocalIndex first, LocalIndex end) { return measure_rows(a, threshold, first, end); },
      [](Extremes one, const Extremes& other) {
        std::ranges::transform(one, other, one.begin(), std::ranges::max);
        return one;
      });
  update_ghosts(comm, halo, bar);
  comm.combine(Combine::max, most);
  smallest_diagonal = -most[0];
  largest_diagonal = std::max(most[1], most[2]);
  smallest_tied_diagonal = most[5] > 0 ? -most[4] : smallest_diagonal;
  largest_tied_diagonal = most[5] > 0 ? most[5] : largest_diagonal;
  largest_push = most[6];
  has_negative_diagonal = most[1] > 0;
  has_positive_diagonal = most[2] > 0;
  finite = most[3] == 0;
}

Couplings::Extremes Couplings::measure_rows(const Matrix& a, double threshold, LocalIndex first,
                                            LocalIndex end) {
  double least = std::numeric_limits<double>::infinity();
  double least_tied = least;
  double most_tied = 0;
  double most_push = 0;
  double lowest_diagonal = 0;
  double highest_diagonal = 0;
  bool all_finite = true;
  for (LocalIndex i = first; i < end; ++i) {
    const SparseRow row = row_of(a.local, i);
    read_ahead(a.local, i);
    const auto [diagonal, norm, lowest, highest] = summarise_row(row, i);
    const double size = std::fabs(diagonal);
    inverse[i] = size == 0 ? 0 : std::copysign(1 / std::max(size, norm / 2), diagonal);
    const double pull = std::fabs(diagonal < 0 ? highest : lowest);
    const double push = std::fabs(diagonal < 0 ? lowest : highest);
    bar[i] =
        row.length > hub_length
            ? hub_bar_factor * std::sqrt(norm)
            : std::sqrt(std::max(threshold * pull, std::min(push, surely_strong_share * pull)));
    dominated[i] = size == 0 || size >= dominance * (norm - size) ? 1 : 0;
    least = std::min(least, size);
    most_push = size > 0 ? std::max(most_push, push / size) : most_push;
    least_tied = dominated[i] != 0 ? least_tied : std::min(least_tied, size);
    most_tied = dominated[i] != 0 ? most_tied : std::max(most_tied, size);
    lowest_diagonal = std::min(lowest_diagonal, diagonal);
    highest_diagonal = std::max(highest_diagonal, diagonal);
    all_finite = all_finite && std::isfinite(norm) && std::isfinite(inverse[i]);
  }
  return {-least,      -lowest_diagonal, highest_diagonal, all_finite ? 0.0 : 1.0,
          -least_tied, most_tied,        most_push};
}

HaloPlan reversed(const HaloPlan& plan) {
  HaloPlan back{std::vector<LocalIndex>(plan.ghost_count), plan.receives, plan.sends,
                std::ssize(plan.exported)};
  std::iota(back.exported.begin(), back.exported.end(), 0);
  return back;
}

}  // namespace echelon::multigrid
