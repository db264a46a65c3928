#pragma once

#include "solvers/direct/analysis/analysis.hpp"
#include "solvers/direct/analysis/graph.hpp"

namespace echelon {

// True if a graph whose factor takes so many flops is likely to gain more from a separator than
// finding one costs.
bool dissection_pays(const Pattern& graph, double flops);

// The vertices of rank 0's graph in nested dissection order, on rank 0. The ranks share the work,
// and their number has no effect on the order. Collective.
std::vector<LocalIndex> dissect(const Communicator& comm, const WeightedGraph& graph,
                                int flops_per_multiplication);

}  // namespace echelon
