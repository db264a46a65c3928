#pragma once

#include "solvers/ordering/weights.hpp"
#include "solvers/sparse/graph_view.hpp"

// Compact groups of a matrix's rows. All depends on the pattern alone, and all is collective.
namespace echelon {

struct Groups {
  LocalIndex count = 0;      // on all ranks; some may be empty
  HostArray<LocalIndex> of;  // for this rank's rows
};

// The rows that are nearest to seeds, of which one in `size` rows is one. Cells are numbered as
// their seeds are.
Groups grow_cells(const Communicator& comm, GraphView graph, GlobalIndex size);

// Cells of about that size. On a grid they are bundles of whole lines, which the formats of
// products and triangles need, and may be larger.
Groups compact_cells(const Communicator& comm, GraphView graph, GlobalIndex size);

// A row for each group, with an entry for each other group that one of the two reads.
Weights group_graph(const Communicator& comm, GraphView graph, const Groups& groups);

// Where rows stand when each group's are put together, in their old order.
struct GroupPlaces {
  GroupPlaces(const Communicator& comm, const Layout& layout, const Groups& groups);

  std::vector<GlobalIndex> sizes;   // of all groups
  std::vector<GlobalIndex> within;  // for this rank's rows: how many of their group come before
};

// An array that the ranks hold in parts, whole on each.
std::vector<GlobalIndex> on_all_ranks(const Communicator& comm, const Layout& layout,
                                      std::span<const LocalIndex> own);

}  // namespace echelon
