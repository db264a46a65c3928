#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "solvers/sparse/csr.hpp"

namespace echelon {

// A symmetric pattern with no diagonal, whose vertices stand for one or more rows each.
struct WeightedGraph : Pattern {
  std::vector<LocalIndex> weights;
};

// No edge joins the first side of a graph to the second.
enum class Side : std::uint8_t { first, second, separator };

class SideWeights {
 public:
  SideWeights(const WeightedGraph& graph, std::span<const Side> sides) {
    for (LocalIndex v = 0; v < graph.rows(); ++v) (*this)[sides[v]] += graph.weights[v];
  }

  LocalIndex& operator[](Side side) { return weights_[static_cast<int>(side)]; }
  LocalIndex total() const { return weights_[0] + weights_[1] + weights_[2]; }

 private:
  std::array<LocalIndex, 3> weights_{};
};

// The graph of A + A^T, in which rows that are alike, such as the unknowns of a mesh's node, are
// one vertex.
struct CompressedGraph {
  WeightedGraph graph;
  std::vector<LocalIndex> vertex_of_row;
};

CompressedGraph compressed_graph(const Pattern& whole);

}  // namespace echelon
