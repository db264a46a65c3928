#pragma once

#include <vector>

#include "solvers/sparse/csr.hpp"

namespace echelon {

// A symmetric pattern with no diagonal, whose vertices stand for one or more rows each.
struct WeightedGraph : Pattern {
  std::vector<LocalIndex> weights;
};

// The graph of A + A^T, in which rows that are alike, such as the unknowns of a mesh's node, are
// one vertex.
struct CompressedGraph {
  WeightedGraph graph;
  std::vector<LocalIndex> vertex_of_row;
};

CompressedGraph compressed_graph(const Pattern& whole);

}  // namespace echelon
