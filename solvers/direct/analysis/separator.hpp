#pragma once

#include "solvers/direct/analysis/graph.hpp"

namespace echelon {

constexpr LocalIndex fewest_vertices_to_cut = 100;

// What finding a separator takes, in the factorisation's flops.
double flops_for_a_separator(const Pattern& graph);

// For the factor of a mesh that is about so wide: right within a few times for plates, beams and
// cubes.
double guess_multiplications(const WeightedGraph& graph, LocalIndex separator_weight);

// Two sides of like weight with a light separator, which is none between components. A dearer
// factor gets the best of more tries. Empty if no cut was found.
std::vector<Side> find_separator(const WeightedGraph& graph, std::uint32_t seed,
                                 int flops_per_multiplication);

}  // namespace echelon
