#include "solvers/direct/numeric/front_worker.hpp"

#include <numeric>

namespace echelon {

Slots::Slots(std::span<const Front> fronts, int ranks)
    : of_front(fronts.size()), of_rank(ranks, 0) {
  for (LocalIndex number = 0; number < std::ssize(fronts); ++number) {
    LocalIndex& taken = of_rank[BlockOwners(fronts[number], number).head()];
    of_front[number] = std::exchange(taken, taken + fronts[number].pivots);
  }
  for (LocalIndex& count : of_rank)
    count += (largest_sum_block - count % largest_sum_block) % largest_sum_block;
}

template <class F>
FrontForest<F>::FrontForest(const Communicator& its_comm, const Analysis& its_analysis,
                            const Slots& its_slots, FrontEntries<F> its_entries,
                            const PivotRules<F>& its_rules)
    : comm(its_comm),
      analysis(its_analysis),
      slots(its_slots),
      rules(its_rules),
      entries(std::move(its_entries)),
      first_child(analysis.fronts.size(), -1),
      next_sibling(analysis.fronts.size(), -1),
      waiting(analysis.fronts.size()) {
  for (auto number = static_cast<LocalIndex>(waiting.size()) - 1; number >= 0; --number) {
    const LocalIndex parent = analysis.fronts[number].parent;
    if (parent >= 0) next_sibling[number] = std::exchange(first_child[parent], number);
  }
}

template <class F>
void FrontWorker<F>::factor(LocalIndex number, SolvePlan& plan) {
  const Front& front = forest_.analysis.fronts[number];
  children_.clear();
  for (LocalIndex child = forest_.first_child[number]; child >= 0;
       child = forest_.next_sibling[child]) {
    children_.push_back({child, std::move(forest_.waiting[child])});
  }
  std::unique_ptr<Contribution<F>> own =
      assembler_.run(number, forest_.entries.of(number), children_);
  forest_.entries.release(number, pool_);
  const LocalIndex summed = own->delayed + front.pivots;
  const Eliminated& eliminated = eliminator_.run(own->matrix, summed, front.parent < 0);

  const int head = own->matrix.owners().head();
  own_places_.resize(front.pivots);
  std::iota(own_places_.begin(), own_places_.end(), own->delayed);
  inflows_.assign(1, {head, forest_.slots.of_front[number], -1, own_places_});
  for (const Child<F>& child : children_) {
    const Contribution<F>& part = *child.contribution;
    inflows_.push_back({part.tail, part.place, part.level, child.places});
  }
  const Outflow outflow =
      add_front(plan, forest_.comm.rank(), head, own->matrix.size(), eliminated, inflows_);
  own->eliminated = eliminated.pivots;
  own->delayed = summed - eliminated.pivots;
  own->tail = outflow.tail;
  own->place = outflow.place;
  own->level = outflow.level;
  forest_.waiting[number] = std::move(own);
}

#define INSTANTIATE(F)            \
  template struct FrontForest<F>; \
  template class FrontWorker<F>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
