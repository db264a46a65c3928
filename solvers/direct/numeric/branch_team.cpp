#include "solvers/direct/numeric/branch_team.hpp"

#include <malloc.h>

#include "base/threads.hpp"

namespace echelon {
namespace {

// Of one thread. At a pause, all wait for the longest front under way.
constexpr double work_between_pauses = 4 * largest_work_in_a_branch;
// Beside a smaller factor, the threads' panels are small too.
[[maybe_unused]] constexpr std::int64_t least_entries_for_a_trim = 4'000'000;

}  // namespace

template <class F>
BranchTeam<F>::BranchTeam(FrontForest<F>& forest, std::span<const LocalIndex> lone)
    : forest_(forest),
      lone_(lone),
      slots_(forest.slots.of_rank[forest.comm.rank()]),
      branches_(branches_of(forest.analysis.fronts, lone, thread_count())),
      plans_(branches_.ascending.size()),
      members_(std::min<std::size_t>(thread_count(), plans_.size())) {
  for (SolvePlan& plan : plans_) plan.size = slots_;
  for (std::unique_ptr<Member>& member : members_) member = std::make_unique<Member>(forest);
}

template <class F>
double BranchTeam<F>::work_a_while() {
  std::atomic<bool> pauses{false};
  run_parts(static_cast<int>(members_.size()), [&](int part) {
    try {
      work_as(*members_[part], pauses);
    } catch (...) {
      pauses = true;
      throw;
    }
  });
  double multiplications = 0;
  for (const auto& member : members_) multiplications += std::exchange(member->multiplications, 0);
  if (!pauses) disband();
  return multiplications;
}

template <class F>
void BranchTeam<F>::work_as(Member& member, std::atomic<bool>& pauses) {
  for (double work = 0; !pauses;) {
    if (member.next == member.end) {
      const std::size_t turn = taken_++;
      if (turn >= plans_.size()) return;
      member.branch = branches_.heaviest_first[turn];
      member.next = branches_.ascending[member.branch].first;
      member.end = branches_.ascending[member.branch].end;
    }
    const LocalIndex number = lone_[member.next++];
    const Front& front = forest_.analysis.fronts[number];
    member.worker.factor(number, plans_[member.branch]);
    member.multiplications += cost_of(front.pivots, front.border).multiplications;
    work += work_of(front);
    if (work >= work_between_pauses) pauses = true;
  }
}

template <class F>
void BranchTeam<F>::disband() {
  for (const auto& contribution : forest_.waiting) {
    if (contribution) contribution->matrix.move_to(*forest_.entries.pool);
  }
  for (const auto& member : members_) {
    tally_ += member->worker.tally();
    member->pool.return_holes();
  }
  members_.clear();
#ifdef __GLIBC__
  // Each thread's heap would keep the pages of its panels, which the fronts above cannot use.
  if (tally_.entries > least_entries_for_a_trim) malloc_trim(0);
#endif
}

template <class F>
LocalIndex BranchTeam<F>::hand_over(LocalIndex place, SolvePlan& plan) {
  if (handed_over_ == plans_.size() || branches_.ascending[handed_over_].first != place) return 0;
  const Branch& branch = branches_.ascending[handed_over_];
  const Offset shift = append_plan(plan, std::exchange(plans_[handed_over_++], {}), slots_);
  for (const LocalIndex number : lone_.subspan(branch.first, branch.end - branch.first)) {
    if (forest_.waiting[number]) forest_.waiting[number]->place += shift;
  }
  return branch.end - branch.first;
}

#define INSTANTIATE(F) template class BranchTeam<F>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
