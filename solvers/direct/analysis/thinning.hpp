#pragma once

#include "solvers/direct/analysis/graph.hpp"

namespace echelon {

// Replaces a separator with the lightest one near it, for as long as that gains much. Neither side
// may be empty, and neither becomes so.
void thin_separator(const WeightedGraph& graph, std::span<Side> sides);

}  // namespace echelon
