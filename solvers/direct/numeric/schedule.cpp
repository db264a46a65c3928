#include "solvers/direct/numeric/schedule.hpp"

#include "solvers/direct/numeric/front_matrix.hpp"

namespace echelon {
namespace {

// Less does not repay each thread's tools.
constexpr double least_work_of_branches = 2e6;
// So many rows of a front keep one more thread busy.
constexpr double rows_for_a_thread = 192;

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

Branches branches_of(std::span<const Front> fronts, std::span<const LocalIndex> lone, int threads) {
  if (threads == 1) return {};
  std::vector<ForestNode> nodes(lone.size());
  for (LocalIndex k = 0; k < std::ssize(lone); ++k) {
    const Front& front = fronts[lone[k]];
    const bool is_root = front.parent < 0 || fronts[front.parent].ranks > 1;
    // Threads wait for each other within a front, so it is a little slower than branches are.
    const double width = std::min((front.pivots + front.border) / rows_for_a_thread, 0.9 * threads);
    nodes[k] = {is_root ? -1 : k + (front.parent - lone[k]), work_of(front), width,
                work_of(front) > largest_work_in_a_branch};
  }
  return cut_branches(nodes, threads, least_work_of_branches);
}

}  // namespace echelon
