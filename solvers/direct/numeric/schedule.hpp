#pragma once

#include "solvers/direct/analysis/analysis.hpp"
#include "solvers/sharing/branches.hpp"

// Who takes which fronts, and when.
namespace echelon {

// The order in which all ranks take their fronts: those with fewer ranks first, and otherwise in
// postorder.
void sort_in_turn(std::span<const Front> fronts, std::span<LocalIndex> numbers);
// Those that a rank shares, in that order.
std::vector<LocalIndex> fronts_in_turn(std::span<const Front> fronts, int rank);

// A thread takes no front by itself that has more work, so that none is long out of reach.
constexpr double largest_work_in_a_branch = 2e9;

// What threads take by themselves, as places in a list of fronts that one rank shares with nobody.
// The list ascends, and has whole subtrees.
Branches branches_of(std::span<const Front> fronts, std::span<const LocalIndex> lone, int threads);

}  // namespace echelon
