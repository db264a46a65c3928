#pragma once

#include "solvers/direct/numeric/front_worker.hpp"

namespace echelon {

struct Factored {
  SolvePlan plan;
  FactorTally tally;  // of all ranks
};

// The multifrontal method. `progress` is as in DirectRequest. Collective.
template <class F>
Factored factorise(const Communicator& comm, const Analysis& analysis, const Slots& slots,
                   FrontEntries<F> entries, const PivotRules<F>& rules,
                   const std::function<void(double)>& progress);

}  // namespace echelon
