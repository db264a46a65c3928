#include "solvers/direct/numeric/factorise.hpp"

#include <numeric>

#include "solvers/direct/numeric/assembly.hpp"

namespace echelon {
namespace {

// The ranks meet after about so many multiplications each, where a caller may cancel. A meeting
// costs a lone rank nothing, and several the wait for the slowest.
constexpr double between_lone_meetings = 1e9;
constexpr double between_meetings = 4e10;

double work_of(const Front& front) {
  return cost_of(front.pivots, front.border).multiplications / front.ranks;
}

template <class F>
class Multifrontal {
 public:
  Multifrontal(const Communicator& comm, const Analysis& analysis, const Slots& slots,
               FrontEntries<F> entries, const PivotRules<F>& rules,
               const std::function<void(double)>& progress)
      : comm_(comm),
        fronts_(analysis.fronts),
        slots_(slots),
        entries_(std::move(entries)),
        progress_(progress),
        order_(fronts_in_turn(fronts_, comm.rank())),
        first_child_(fronts_.size(), -1),
        next_sibling_(fronts_.size(), -1),
        waiting_(fronts_.size()),
        assembler_(comm, analysis, rules, *entries_.pool),
        eliminator_(comm, rules, *entries_.pool, [this](double work) { tick(work); }) {
    for (auto number = static_cast<LocalIndex>(fronts_.size()) - 1; number >= 0; --number) {
      const LocalIndex parent = fronts_[number].parent;
      if (parent >= 0) next_sibling_[number] = std::exchange(first_child_[parent], number);
    }
    for (const LocalIndex number : order_) {
      all_work_ += work_of(fronts_[number]);
      if (fronts_[number].ranks == 1) lone_work_ += work_of(fronts_[number]);
    }
    result_.plan.factor.symmetry = rules.symmetry;
    result_.plan.factor.single_precision = std::is_same_v<Real<F>, float>;
    result_.plan.size = slots.of_rank[comm.rank()];
  }

  Factored run() {
    auto next = order_.begin();
    const auto rounds = 1 + static_cast<std::int64_t>(comm_.max(lone_work_) / between_meetings);
    double predicted = 0;
    for (std::int64_t round = 1; round <= rounds; ++round) {
      comm_.agree([&] {
        for (; next != order_.end() && fronts_[*next].ranks == 1; ++next) {
          if (round < rounds &&
              predicted * static_cast<double>(rounds) > lone_work_ * static_cast<double>(round))
            return;
          predicted += work_of(fronts_[*next]);
          work_on(*next);
        }
      });
    }
    for (; next != order_.end(); ++next) {
      const Front& front = fronts_[*next];
      if (front.ranks == comm_.size() && work_of(front) > between_lone_meetings) comm_.agree([] {});
      work_on(*next);
    }
    return finish();
  }

 private:
  void work_on(LocalIndex number) {
    const Front& front = fronts_[number];
    children_.clear();
    for (LocalIndex child = first_child_[number]; child >= 0; child = next_sibling_[child]) {
      children_.push_back({child, std::move(waiting_[child])});
    }
    std::unique_ptr<Contribution<F>> own = assembler_.run(number, entries_.of(number), children_);
    entries_.release_through(number);
    const LocalIndex summed = own->delayed + front.pivots;
    const Eliminated& eliminated = eliminator_.run(own->matrix, summed, front.parent < 0);

    const int head = own->matrix.owners().head();
    own_places_.resize(front.pivots);
    std::iota(own_places_.begin(), own_places_.end(), own->delayed);
    inflows_.assign(1, {head, slots_.of_front[number], -1, own_places_});
    for (const Child<F>& child : children_) {
      const Contribution<F>& part = *child.contribution;
      inflows_.push_back({part.tail, part.place, part.level, child.places});
    }
    const Outflow outflow =
        add_front(result_.plan, comm_.rank(), head, own->matrix.size(), eliminated, inflows_);
    own->eliminated = eliminated.pivots;
    own->delayed = summed - eliminated.pivots;
    own->tail = outflow.tail;
    own->place = outflow.place;
    own->level = outflow.level;
    if (comm_.rank() == head) result_.delayed += own->delayed;
    waiting_[number] = std::move(own);
  }

  void tick(double work) {
    work_done_ += work;
    if (work_done_ < next_tick_) return;
    next_tick_ = work_done_ + between_lone_meetings;
    if (progress_) progress_(std::min(work_done_ / all_work_, 1.0));
    if (comm_.size() == 1) comm_.agree([] {});
  }

  Factored finish() {
    FactorTally& tally = result_.tally = eliminator_.tally();
    auto& signs = tally.counts.signs;
    std::array<std::int64_t, 7> sums{signs[0],       signs[1],
                                     signs[2],       tally.counts.overflowed ? 1 : 0,
                                     tally.entries,  tally.multiplications,
                                     result_.delayed};
    comm_.combine(Combine::sum, sums);
    tally = {{{sums[0], sums[1], sums[2]}, sums[3] > 0}, sums[4], sums[5]};
    result_.delayed = sums[6];
    LocalFactor& factor = result_.plan.factor;
    factor.stage_starts.push_back(static_cast<LocalIndex>(factor.tasks.size()));
    entries_.pool->trim();
    factor.storage = entries_.pool;
    return std::move(result_);
  }

  const Communicator& comm_;
  std::span<const Front> fronts_;
  const Slots& slots_;
  FrontEntries<F> entries_;
  const std::function<void(double)>& progress_;
  std::vector<LocalIndex> order_;
  std::vector<LocalIndex> first_child_;
  std::vector<LocalIndex> next_sibling_;
  std::vector<std::unique_ptr<Contribution<F>>> waiting_;  // for their parents
  FrontAssembler<F> assembler_;
  Eliminator<F> eliminator_;
  std::vector<Child<F>> children_;
  std::vector<Inflow> inflows_;
  std::vector<LocalIndex> own_places_;
  double all_work_ = 0;
  double lone_work_ = 0;  // in fronts that it shares with nobody
  double work_done_ = 0;
  double next_tick_ = between_lone_meetings;
  Factored result_;
};

}  // namespace

void sort_in_turn(std::span<const Front> fronts, std::span<LocalIndex> numbers) {
  std::ranges::sort(numbers, {},
                    [&](LocalIndex number) { return std::pair(fronts[number].ranks, number); });
}

std::vector<LocalIndex> fronts_in_turn(std::span<const Front> fronts, int rank) {
  std::vector<LocalIndex> order;
  for (LocalIndex number = 0; number < std::ssize(fronts); ++number) {
    if (BlockOwners(fronts[number], number).includes(rank)) order.push_back(number);
  }
  sort_in_turn(fronts, order);
  return order;
}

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
Factored factorise(const Communicator& comm, const Analysis& analysis, const Slots& slots,
                   FrontEntries<F> entries, const PivotRules<F>& rules,
                   const std::function<void(double)>& progress) {
  std::unique_ptr<Multifrontal<F>> method;
  comm.agree([&] {
    method = std::make_unique<Multifrontal<F>>(comm, analysis, slots, std::move(entries), rules,
                                               progress);
  });
  return method->run();
}

#define INSTANTIATE(F)                                                                             \
  template Factored factorise(const Communicator&, const Analysis&, const Slots&, FrontEntries<F>, \
                              const PivotRules<F>&, const std::function<void(double)>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
