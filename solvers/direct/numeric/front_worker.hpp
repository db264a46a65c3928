#pragma once

#include "solvers/direct/numeric/assembly.hpp"
#include "solvers/direct/numeric/solve_plan.hpp"

namespace echelon {

// Where each front's right-hand sides are in w on its head, and how many each rank has.
struct Slots {
  std::vector<LocalIndex> of_front;
  std::vector<LocalIndex> of_rank;  // in whole blocks of any layout

  Slots(std::span<const Front> fronts, int ranks);
};

// What the workers of a rank have in common. Each touches only the part of its own fronts.
template <class F>
struct FrontForest {
  FrontForest(const Communicator& its_comm, const Analysis& its_analysis, const Slots& its_slots,
              FrontEntries<F> its_entries, const PivotRules<F>& its_rules);

  const Communicator& comm;
  const Analysis& analysis;
  const Slots& slots;
  const PivotRules<F>& rules;
  FrontEntries<F> entries;
  std::vector<LocalIndex> first_child;
  std::vector<LocalIndex> next_sibling;
  std::vector<std::unique_ptr<Contribution<F>>> waiting;  // for their parents
};

// Factors fronts, one at a time. Only the starting thread may make or destroy one.
template <class F>
class FrontWorker {
 public:
  // `tick` is as for the Eliminator.
  FrontWorker(FrontForest<F>& forest, FrontPool& pool, std::function<void(double)> tick)
      : forest_(forest),
        pool_(pool),
        assembler_(forest.comm, forest.analysis, forest.rules, pool),
        eliminator_(forest.comm, forest.rules, pool, std::move(tick)) {}

  // Its children must be done. Collective among the front's ranks, and with no MPI if it has one.
  void factor(LocalIndex number, SolvePlan& plan);
  const FactorTally& tally() const { return eliminator_.tally(); }

 private:
  FrontForest<F>& forest_;
  FrontPool& pool_;
  FrontAssembler<F> assembler_;
  Eliminator<F> eliminator_;
  std::vector<Child<F>> children_;
  std::vector<Inflow> inflows_;
  std::vector<LocalIndex> own_places_;
};

}  // namespace echelon
