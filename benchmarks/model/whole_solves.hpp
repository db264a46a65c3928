#pragma once

#include <string>
#include <vector>

#include "engine/settings/computation.hpp"

namespace echelon {

struct WeakScaling {
  std::string kind;
  GlobalIndex rows_per_rank = 0;
  std::vector<int> rank_counts;  // that are run
  // These are too large to run. Each gets the cost of the last that was, plus what the further
  // ranks add to a run with few rows on each.
  std::vector<int> estimated_counts;
  GlobalIndex few_rows_per_rank = 3000;
  // Does what `reorder: auto` does with a larger matrix: it chooses a solver, and then renumbers.
  bool in_cells = false;
  int runs = 2;
  bool profiles = false;
};

// Runs the default solve on simulated ranks, and prints its critical path and its efficiency
// against one rank as a table.
void print_whole_solves(const WeakScaling& study);

}  // namespace echelon
