#pragma once

#include <atomic>

#include "solvers/direct/numeric/front_worker.hpp"
#include "solvers/direct/numeric/schedule.hpp"

namespace echelon {

// Threads that factor a rank's branches, each by itself. Every branch gets a solve plan of its own,
// so that the rank's plan is the same whoever took which.
template <class F>
class BranchTeam {
 public:
  // `lone` is as for `branches_of`.
  BranchTeam(FrontForest<F>& forest, std::span<const LocalIndex> lone);

  bool is_done() const { return members_.empty(); }
  // Goes on for a fraction of a second, after which the caller may use MPI. Returns the
  // multiplications that were predicted for the fronts that it did.
  double work_a_while();
  const FactorTally& tally() const { return tally_; }

  // Once all are done: if the next branch begins at this place in `lone`, adds it to the plan.
  // Returns how many fronts that were.
  LocalIndex hand_over(LocalIndex place, SolvePlan& plan);

 private:
  struct Member {
    explicit Member(FrontForest<F>& forest)
        : pool(forest.entries.pool.get()), worker(forest, pool, [](double /*work*/) {}) {}

    FrontPool pool;
    FrontWorker<F> worker;
    std::size_t branch = 0;
    LocalIndex next = 0;
    LocalIndex end = 0;
    double multiplications = 0;
  };

  void work_as(Member& member, std::atomic<bool>& pauses);
  void disband();

  FrontForest<F>& forest_;
  std::span<const LocalIndex> lone_;
  Offset slots_;
  Branches branches_;
  std::vector<SolvePlan> plans_;
  std::vector<std::unique_ptr<Member>> members_;
  std::atomic<std::size_t> taken_{0};
  std::size_t handed_over_ = 0;
  FactorTally tally_;
};

}  // namespace echelon
