#pragma once

#include <cstdint>

#include "solvers/direct/analysis/graph.hpp"

namespace echelon {

// A part of a graph that separators have cut off. Its halo is what it touches of them. It has all
// that is needed to order it, on any rank.
struct Domain {
  struct Place {
    LocalIndex first = 0;            // where its vertices begin in the order
    std::uint32_t path = 1;          // from the whole graph: one more bit for each cut
    LocalIndex last_separator = -1;  // the weight of the one that cut it off, if any did
  };

  Place place;
  std::vector<LocalIndex> vertices;  // their numbers in the whole graph
  WeightedGraph graph;
  Pattern halo;  // the neighbours of each vertex there
  std::vector<LocalIndex> halo_weights;
};

// One side of a domain, with no place yet.
Domain side_of(const Domain& domain, std::span<const Side> sides, Side side);

// Its vertices, by their numbers in the whole graph, in minimum degree order with the halo last.
std::vector<LocalIndex> order_within_halo(const Domain& domain);

std::vector<std::byte> packed(const Domain& domain);
Domain unpacked_domain(std::span<const std::byte> bytes);

}  // namespace echelon
