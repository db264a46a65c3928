#include "solvers/direct/numeric/solve_plan.hpp"

namespace echelon {
namespace {

void add_hop(SolvePlan& plan, Hop hop) {
  if (hop.count == 0) return;
  plan.factor.stage_starts.push_back(static_cast<LocalIndex>(plan.factor.tasks.size()));
  plan.hops.push_back(hop);
}

Offset take_room(SolvePlan& plan, LocalIndex count) {
  return std::exchange(plan.size, plan.size + count);
}

Offset add_places(LocalFactor& factor, std::span<const LocalIndex> places,
                  std::span<const LocalIndex> moved) {
  const auto start = std::ssize(factor.places);
  std::ranges::transform(places, extend(factor.places, places.size()), [&](LocalIndex place) {
    return place < std::ssize(moved) ? moved[place] : place;
  });
  return start;
}

void add_task(LocalFactor& factor, Offset place, LocalIndex size, int level,
              std::size_t first_link) {
  const auto panels = static_cast<LocalIndex>(factor.panels.size());
  factor.tasks.push_back({place, size, level, static_cast<LocalIndex>(first_link),
                          static_cast<LocalIndex>(factor.links.size()), panels, panels});
}

}  // namespace

Outflow add_front(SolvePlan& plan, int rank, int head, LocalIndex size,
                  const Eliminated& eliminated, std::span<const Inflow> inflows) {
  LocalFactor& factor = plan.factor;
  const std::size_t first_link = factor.links.size();
  int level = 0;
  for (const Inflow& inflow : inflows) {
    const auto count = static_cast<LocalIndex>(inflow.places.size());
    level = std::max(level, inflow.level + 1);
    if (rank != head) {
      if (rank == inflow.tail) add_hop(plan, {head, true, inflow.place, count});
      continue;
    }
    FactorLink link{inflow.tail == head ? inflow.place : take_room(plan, count), count};
    if (inflow.tail != head) add_hop(plan, {inflow.tail, false, link.place, count});
    link.forward = link.backward = add_places(factor, inflow.places, eliminated.row_places);
    if (eliminated.column_places != eliminated.row_places) {
      link.backward = add_places(factor, inflow.places, eliminated.column_places);
    }
    factor.links.push_back(link);
  }

  // The CPU kernels read past its end, where no other thread may write.
  const Offset place = take_room(plan, size + dot_lanes);
  if (rank == head) add_task(factor, place, size, level, first_link);
  int holder = head;
  for (const DonePanel& panel : eliminated.panels) {
    const Offset start = place + panel.first;
    const LocalIndex rest = size - panel.first;
    const int before = std::exchange(holder, panel.owner);
    if (before != holder && rank == before) add_hop(plan, {holder, true, start, rest});
    if (rank != holder) continue;
    if (before != holder) {
      add_hop(plan, {before, false, start, rest});
      add_task(factor, place, 0, level, factor.links.size());
    }
    factor.panels.push_back(
        {panel.entries, start, panel.pivots, rest - panel.pivots, panel.has_pairs});
    ++factor.tasks.back().end_panel;
  }
  return {holder, place + eliminated.pivots, level};
}

Offset append_plan(SolvePlan& plan, const SolvePlan& more, Offset slots) {
  LocalFactor& factor = plan.factor;
  const Offset shift = plan.size - slots;
  const auto links = static_cast<LocalIndex>(factor.links.size());
  const auto panels = static_cast<LocalIndex>(factor.panels.size());
  const Offset places = std::ssize(factor.places);
  std::ranges::transform(more.factor.tasks, std::back_inserter(factor.tasks),
                         [&](const FrontTask& task) {
                           return FrontTask{task.place + shift,
                                            task.size,
                                            task.level,
                                            task.first_link + links,
                                            task.end_link + links,
                                            task.first_panel + panels,
                                            task.end_panel + panels};
                         });
  std::ranges::transform(
      more.factor.links, std::back_inserter(factor.links), [&](const FactorLink& link) {
        return FactorLink{link.place + (link.place < slots ? 0 : shift), link.count,
                          link.forward + places, link.backward + places};
      });
  std::ranges::transform(more.factor.panels, std::back_inserter(factor.panels),
                         [&](FactorPanel panel) {
                           panel.place += shift;
                           return panel;
                         });
  std::ranges::copy(more.factor.places, extend(factor.places, more.factor.places.size()));
  plan.size = more.size + shift;
  return shift;
}

}  // namespace echelon
