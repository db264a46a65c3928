#pragma once

#include <functional>

#include "solvers/direct/analysis/analysis.hpp"
#include "solvers/direct/analysis/graph.hpp"

namespace echelon {

// True if a graph whose factor takes so many flops is likely to gain more from a separator than
// finding one costs.
bool dissection_pays(const Pattern& graph, double flops);

// The vertices of rank 0's graph in nested dissection order, on rank 0. The ranks and their threads
// share the work, and their numbers have no effect on the order. The first cuts leave threads idle,
// so one of those runs `side_job`, unless that is empty. Collective.
std::vector<LocalIndex> dissect(const Communicator& comm, const WeightedGraph& graph,
                                int flops_per_multiplication,
                                const std::function<void()>& side_job);

}  // namespace echelon
