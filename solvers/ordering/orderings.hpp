#pragma once

#include "solvers/ordering/renumbering.hpp"
#include "solvers/ordering/weights.hpp"
#include "solvers/sparse/graph_view.hpp"

// Each depends on the matrix alone, never on its layout. All are collective.
namespace echelon {

// Each row takes the lowest colour that no earlier neighbour has.
HostArray<int> greedy_colours(const Communicator& comm, const Weights& weights);

// Rows by that colour. No two rows of a colour are coupled, so a triangular solve has as many
// levels as there are colours, and every rank gets a part of each.
Renumbering multicolor_ordering(const Communicator& comm, const Weights& weights);

// Compact cells, in an order that keeps neighbours near each other at every scale.
Renumbering locality_ordering(const Communicator& comm, GraphView graph);

// Approximate minimum degree, which keeps the fill of a factorisation small. It gathers.
Renumbering minimum_degree_ordering(const Communicator& comm, const Weights& weights, Log& log);

// Reverse Cuthill-McKee, which keeps entries near the diagonal. It gathers.
Renumbering cuthill_mckee_ordering(const Communicator& comm, const Weights& weights, Log& log);

struct TwoSided {
  Renumbering rows;
  Renumbering columns;
};

// Scales rows and then columns so that the largest entry of each is in [1, 2).
TwoSided equilibration(const Communicator& comm, const Weights& weights);

// Moves rows so that the product of the diagonal entries is about as large as it can be, and scales
// those entries to about 1 and the others to at most about 1. It gathers.
TwoSided weighted_matching(const Communicator& comm, const Weights& weights, Log& log);

}  // namespace echelon
