#pragma once

#include <vector>

#include "solvers/direct/analysis/analysis.hpp"
#include "solvers/direct/analysis/graph.hpp"

namespace echelon {

// One node for each vertex of a graph, in postorder.
struct EliminationTree {
  std::vector<LocalIndex> vertex;
  std::vector<LocalIndex> parent;  // -1 for a root
  std::vector<LocalIndex> pivots;  // the vertex's weight
  std::vector<LocalIndex> border;  // the rows of L below those pivots
  FactorCost cost;
};

// `order` lists the vertices as they are eliminated. The time is nearly linear in the graph's size.
EliminationTree elimination_tree(const WeightedGraph& graph, std::span<const LocalIndex> order);

// The place of each node of a forest in the postorder that keeps siblings in their order. Parents
// must come after their children.
std::vector<LocalIndex> places_in_postorder(std::span<const LocalIndex> parent);

}  // namespace echelon
