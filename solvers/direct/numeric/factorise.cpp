#include "solvers/direct/numeric/factorise.hpp"

#include "solvers/direct/numeric/branch_team.hpp"

namespace echelon {
namespace {

// The ranks meet after about so many multiplications each, where a caller may cancel. A meeting
// costs a lone rank nothing, and several the wait for the slowest.
constexpr double between_lone_meetings = 1e9;
constexpr double between_meetings = 4e10;

double multiplications_a_rank(const Front& front) {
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
        progress_(progress),
        order_(fronts_in_turn(fronts_, comm.rank())),
        lone_(order_.begin(),
              std::ranges::find_if(order_,
                                   [&](LocalIndex number) { return fronts_[number].ranks > 1; })),
        forest_(comm, analysis, slots, std::move(entries), rules),
        worker_(forest_, *forest_.entries.pool, [this](double work) { tick(work); }),
        team_(forest_, lone_) {
    for (const LocalIndex number : order_) all_work_ += multiplications_a_rank(fronts_[number]);
    for (const LocalIndex number : lone_) lone_work_ += multiplications_a_rank(fronts_[number]);
    plan_.factor.symmetry = rules.symmetry;
    plan_.factor.single_precision = std::is_same_v<Real<F>, float>;
    plan_.size = slots.of_rank[comm.rank()];
  }

  Factored run() {
    const auto rounds = 1 + static_cast<std::int64_t>(comm_.max(lone_work_) / between_meetings);
    double predicted = 0;
    for (std::int64_t round = 1; round <= rounds; ++round) {
      comm_.agree([&] {
        while (next_ < std::ssize(lone_)) {
          if (round < rounds &&
              predicted * static_cast<double>(rounds) > lone_work_ * static_cast<double>(round))
            return;
          predicted += advance_alone();
        }
      });
    }
    for (const LocalIndex number : std::span(order_).subspan(lone_.size())) {
      const Front& front = fronts_[number];
      if (front.ranks == comm_.size() && multiplications_a_rank(front) > between_lone_meetings)
        comm_.agree([] {});
      worker_.factor(number, plan_);
    }
    return finish();
  }

 private:
  // Through the threads' branches, and then the fronts above them. Returns the work that it did.
  double advance_alone() {
    if (!team_.is_done()) {
      const double work = team_.work_a_while();
      tick(work);
      return work;
    }
    if (const LocalIndex count = team_.hand_over(next_, plan_); count > 0) {
      next_ += count;
      return 0;
    }
    const LocalIndex number = lone_[next_++];
    worker_.factor(number, plan_);
    return multiplications_a_rank(fronts_[number]);
  }

  void tick(double work) {
    work_done_ += work;
    if (work_done_ < next_tick_) return;
    next_tick_ = work_done_ + between_lone_meetings;
    if (progress_) progress_(std::min(work_done_ / all_work_, 1.0));
    if (comm_.size() == 1) comm_.agree([] {});
  }

  Factored finish() {
    FactorTally tally = worker_.tally();
    tally += team_.tally();
    const auto& signs = tally.counts.signs;
    std::array<std::int64_t, 7> sums{signs[0],      signs[1],
                                     signs[2],      tally.counts.overflowed ? 1 : 0,
                                     tally.entries, tally.multiplications,
                                     tally.delayed};
    comm_.combine(Combine::sum, sums);
    LocalFactor& factor = plan_.factor;
    factor.stage_starts.push_back(static_cast<LocalIndex>(factor.tasks.size()));
    forest_.entries.pool->trim();
    factor.storage = forest_.entries.pool;
    return {std::move(plan_),
            {{{sums[0], sums[1], sums[2]}, sums[3] > 0}, sums[4], sums[5], sums[6]}};
  }

  const Communicator& comm_;
  std::span<const Front> fronts_;
  const std::function<void(double)>& progress_;
  std::vector<LocalIndex> order_;
  std::span<const LocalIndex> lone_;  // the first of them, which it shares with nobody
  FrontForest<F> forest_;
  FrontWorker<F> worker_;  // has all threads for each front
  BranchTeam<F> team_;
  LocalIndex next_ = 0;  // in `lone_`
  double all_work_ = 0;
  double lone_work_ = 0;
  double work_done_ = 0;
  double next_tick_ = between_lone_meetings;
  SolvePlan plan_;
};

}  // namespace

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
