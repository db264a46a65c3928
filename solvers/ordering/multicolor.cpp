#include "solvers/distributed/sweep.hpp"
#include "solvers/ordering/orderings.hpp"

namespace echelon {
namespace {

constexpr std::int64_t stage_nonzeros = 100'000;

}  // namespace

HostArray<int> greedy_colours(const Communicator& comm, const Weights& weights) {
  const Weights lower = triangle_of(symmetrised(comm, weights), Triangle::lower);
  const Schedule schedule = plan_schedule(comm, lower.row_layout, lower.local, lower.ghosts,
                                          Triangle::lower, stage_nonzeros);
  std::vector<bool> taken;
  return sweep<int>(comm, schedule, [&](LocalIndex row, const auto& colour_of) {
    taken.assign(lower.local.length(row), false);
    for (const LocalIndex neighbour : dependencies(lower.local, Triangle::lower, row)) {
      if (colour_of(neighbour) < std::ssize(taken)) taken[colour_of(neighbour)] = true;
    }
    return static_cast<int>(std::find(taken.begin(), taken.end(), false) - taken.begin());
  });
}

Renumbering multicolor_ordering(const Communicator& comm, const Weights& weights) {
  const Layout& layout = weights.row_layout;
  const HostArray<int> colours = greedy_colours(comm, weights);
  const int colour_count = comm.max(colours.empty() ? 0 : *std::ranges::max_element(colours) + 1);

  // Rows are numbered by colour, and within one by share of the old layout.
  const std::span<const Layout::Share> shares = layout.shares();
  std::vector<GlobalIndex> next(colour_count * shares.size(), 0);
  const auto cell = [&](LocalIndex row, GlobalIndex global) -> GlobalIndex& {
    return next[colours[row] * shares.size() + layout.share_of(global)];
  };
  layout.for_each([&](LocalIndex row, GlobalIndex global) { ++cell(row, global); });
  comm.combine(Combine::sum, next);

  // Rows stay with their rank, but for those in a block that straddles two.
  std::vector<Layout::Share> new_shares;
  GlobalIndex first = 0;
  for (std::size_t k = 0; k < next.size(); ++k) {
    new_shares.push_back({first - first % layout.sum_block(), shares[k % shares.size()].owner});
    first += std::exchange(next[k], first);
  }
  Renumbering ordering = Renumbering::identity(layout);
  ordering.to = Layout(layout.global_size(), new_shares, comm.rank());
  layout.for_each(
      [&](LocalIndex row, GlobalIndex global) { ordering.numbers[row] = cell(row, global)++; });
  return ordering;
}

}  // namespace echelon
