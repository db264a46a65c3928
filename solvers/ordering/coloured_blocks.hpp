#pragma once

#include "solvers/ordering/renumbering.hpp"
#include "solvers/sparse/graph_view.hpp"

namespace echelon {

// The blocks of an ordering, by their new numbers. No entry joins two blocks of one colour.
struct ColouredBlocks {
  struct Span {
    GlobalIndex begin;
    GlobalIndex end;

    bool has(GlobalIndex row) const { return row >= begin && row < end; }
  };

  Span block_of(GlobalIndex row) const { return span_in(block_starts, row); }
  Span colour_of(GlobalIndex row) const { return span_in(colour_starts, row); }

  // Each ends in the number of rows. Blocks begin on whole blocks of the layout.
  std::vector<GlobalIndex> block_starts;
  std::vector<GlobalIndex> colour_starts;

 private:
  static Span span_in(const std::vector<GlobalIndex>& starts, GlobalIndex row) {
    const auto end = std::ranges::upper_bound(starts, row);
    return {*(end - 1), *end};
  }
};

struct BlockOrdering {
  Renumbering renumbering;
  ColouredBlocks blocks;
};

// Compact blocks, colour after colour, with their rows in the old order. A triangular solve then
// has a stage for each colour, of which every rank gets whole blocks. It depends on the pattern
// alone. Collective.
BlockOrdering block_ordering(const Communicator& comm, GraphView graph);

}  // namespace echelon
