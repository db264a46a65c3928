#include "solvers/distributed/wavefront.hpp"

#include <algorithm>
#include <cstdlib>

#include "comm/halo_plan.hpp"

namespace echelon {
namespace {

constexpr GlobalIndex most_reach_samples = 4096;
constexpr GlobalIndex fewest_piece_rows = 1024;
constexpr GlobalIndex fewest_bands = 8;

// How far rows reach along the matrix: on a grid, one plane.
class Reach {
 public:
  Reach(const Communicator& comm, const Layout& layout, const Pattern& rows,
        std::span<const GlobalIndex> ghosts)
      : stride_(
            std::max<GlobalIndex>(layout.global_size() / most_reach_samples, largest_sum_block)),
        totals_(2 * (layout.global_size() / stride_ + 1), 0) {
    // A prime, so as not to fall in step with a grid.
    constexpr LocalIndex row_step = 13;
    std::vector<GlobalIndex> distances;
    for (LocalIndex row = 0; row < rows.rows(); row += row_step) {
      const GlobalIndex i = layout.to_global(row);
      distances.clear();
      for (const LocalIndex column : rows.columns_of(row)) {
        const bool ghost = rows.is_ghost(column);
        distances.push_back(
            std::abs(i - (ghost ? ghosts[column - rows.own_columns] : layout.to_global(column))));
      }
      add_far_ones(i, distances);
    }
    comm.combine(Combine::sum, totals_);
  }

  GlobalIndex at(GlobalIndex row) const {
    const GlobalIndex sample = std::min(row / stride_, std::ssize(totals_) / 2 - 1);
    return totals_[2 * sample] / std::max<GlobalIndex>(totals_[2 * sample + 1], 1);
  }

 private:
  void add_far_ones(GlobalIndex row, std::span<const GlobalIndex> distances) {
    if (distances.empty()) return;
    const GlobalIndex farthest = std::ranges::max(distances);
    for (const GlobalIndex distance : distances) {
      if (2 * distance <= farthest) continue;
      totals_[2 * (row / stride_)] += distance;
      ++totals_[2 * (row / stride_) + 1];
    }
  }

  GlobalIndex stride_;
  std::vector<std::int64_t> totals_;  // for each sample, a sum of distances and their number
};

// How many rows must be solved before the first eighth of those that later ranks wait for.
LocalIndex rows_before_first_message(const Communicator& comm, const Pattern& rows,
                                     const HaloPlan& plan, bool lower) {
  std::vector<LocalIndex> awaited;
  for (const Segment& part : plan.sends) {
    if ((part.peer > comm.rank()) != lower) continue;
    const auto exported = std::span(plan.exported).subspan(part.begin, part.count);
    awaited.insert(awaited.end(), exported.begin(), exported.end());
  }
  if (awaited.empty()) return 0;
  std::ranges::sort(awaited);
  if (!lower) std::ranges::reverse(awaited);
  std::vector<std::uint8_t> needed(rows.rows(), 0);
  for (const LocalIndex row : std::span(awaited).first(awaited.size() / 8 + 1)) needed[row] = 1;

  LocalIndex count = 0;
  for (LocalIndex turn = 0; turn < rows.rows() && count <= rows.rows() / 3; ++turn) {
    const LocalIndex row = lower ? rows.rows() - 1 - turn : turn;
    if (needed[row] == 0) continue;
    ++count;
    // Marks on the other side of the diagonal fall on rows that have been passed.
    for (const LocalIndex column : rows.columns_of(row)) {
      if (!rows.is_ghost(column)) needed[column] = 1;
    }
  }
  return count;
}

}  // namespace

std::optional<Layout> wavefront_layout(const Communicator& comm, const Layout& layout,
                                       const Pattern& rows, std::span<const GlobalIndex> ghosts) {
  const GlobalIndex ranks = comm.size();
  const GlobalIndex length = layout.global_size();
  const GlobalIndex narrowest = ranks * fewest_piece_rows;
  if (ranks == 1 || length < fewest_bands * narrowest) return std::nullopt;

  const Reach reach(comm, layout, rows, ghosts);
  const GlobalIndex block = layout.sum_block();
  std::vector<Layout::Share> shares;
  GlobalIndex bands = 0;
  GlobalIndex rows_in_narrow_bands = 0;
  GlobalIndex next_spare = 0;
  for (GlobalIndex begin = 0; begin < length; ++bands) {
    const GlobalIndex depth = reach.at(begin + reach.at(begin) / 2);
    if (depth < narrowest) rows_in_narrow_bands += narrowest;
    const GlobalIndex blocks = (std::max(depth, narrowest) + block / 2) / block;
    for (int rank = 0; rank < ranks && begin < length; ++rank) {
      shares.push_back({begin, rank});
      // Ranks take turns at the blocks that do not divide evenly.
      const bool takes_spare = (rank + ranks - next_spare) % ranks < blocks % ranks;
      begin += (blocks / ranks + (takes_spare ? 1 : 0)) * block;
    }
    next_spare = (next_spare + blocks) % ranks;
  }
  if (bands < fewest_bands || 2 * rows_in_narrow_bands > length) return std::nullopt;
  return Layout(length, shares, comm.rank());
}

bool pipelines_well(const Communicator& comm, const Layout& layout, const Pattern& rows,
                    std::span<const GlobalIndex> ghosts) {
  const HaloPlan plan = plan_halo(comm, layout, ghosts);
  const bool lower = comm.any(!plan.receives.empty() && plan.receives.front().peer < comm.rank());
  return comm.all(rows_before_first_message(comm, rows, plan, lower) <= rows.rows() / 3);
}

}  // namespace echelon
