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

  const Offset place = take_room(plan, size);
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

}  // namespace echelon
