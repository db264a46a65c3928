#pragma once

#include "solvers/direct/numeric/front_entries.hpp"
#include "solvers/direct/numeric/solve_plan.hpp"

namespace echelon {

// The order in which all ranks take their fronts: those with fewer ranks first, and otherwise in
// postorder.
void sort_in_turn(std::span<const Front> fronts, std::span<LocalIndex> numbers);
// Those that a rank shares, in that order.
std::vector<LocalIndex> fronts_in_turn(std::span<const Front> fronts, int rank);

// Where each front's right-hand sides are in w on its head, and how many each rank has.
struct Slots {
  std::vector<LocalIndex> of_front;
  std::vector<LocalIndex> of_rank;  // in whole blocks of any layout

  Slots(std::span<const Front> fronts, int ranks);
};

struct Factored {
  SolvePlan plan;
  FactorTally tally;  // of all ranks
  std::int64_t delayed = 0;
};

// The multifrontal method. `progress` is as in DirectRequest. Collective.
template <class F>
Factored factorise(const Communicator& comm, const Analysis& analysis, const Slots& slots,
                   FrontEntries<F> entries, const PivotRules<F>& rules,
                   const std::function<void(double)>& progress);

}  // namespace echelon
