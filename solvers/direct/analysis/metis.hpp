#pragma once

#include "solvers/direct/analysis/graph.hpp"

namespace echelon {

// For a connected graph. The result depends on the arguments alone, and the caller's rand() goes on
// as if nothing had happened.
std::vector<Side> metis_separator(const WeightedGraph& graph, int seed);

}  // namespace echelon
