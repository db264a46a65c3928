#include "solvers/ordering/coloured_blocks.hpp"

#include "solvers/ordering/cells.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// In blocks of the layout, so 4,096 rows in a large matrix. That stays in a core's cache, and costs
// about a tenth more iterations than the natural order.
constexpr GlobalIndex units_in_block = 8;

// Cells, one after another, with each border moved to the nearest one that a layout allows.
struct Blocks : Groups {
  std::vector<GlobalIndex> starts{0};
  std::vector<GlobalIndex> places;  // of this rank's rows
};

Blocks aligned_blocks(const Communicator& comm, GraphView graph) {
  const GlobalIndex rows = graph.layout.global_size();
  const GlobalIndex unit = graph.layout.sum_block();
  const Groups cells = compact_cells(comm, graph, units_in_block * unit);
  GroupPlaces grouped(comm, graph.layout, cells);
  std::vector<GlobalIndex>& cell_starts = grouped.sizes;
  std::exclusive_scan(cell_starts.begin(), cell_starts.end(), cell_starts.begin(), GlobalIndex{0});

  Blocks blocks;
  std::vector<LocalIndex> near(cells.count);  // the block that begins nearest to each cell
  for (LocalIndex cell = 0; cell < cells.count; ++cell) {
    const GlobalIndex border = (cell_starts[cell] + unit / 2) / unit * unit;
    if (border > blocks.starts.back() && border < rows) blocks.starts.push_back(border);
    near[cell] = static_cast<LocalIndex>(blocks.starts.size()) - 1;
  }
  blocks.count = static_cast<LocalIndex>(blocks.starts.size());
  blocks.starts.push_back(rows);
  blocks.of.resize(cells.of.size());
  blocks.places = std::move(grouped.within);
  for_each_index(cells.of.size(), [&](std::size_t i) {
    const GlobalIndex place = blocks.places[i] += cell_starts[cells.of[i]];
    LocalIndex block = near[cells.of[i]];
    while (place < blocks.starts[block]) --block;
    while (place >= blocks.starts[block + 1]) ++block;
    blocks.of[i] = block;
  });
  return blocks;
}

// The blocks of each colour. Only the last block may end within one of the layout's, so its colour
// comes last.
std::vector<std::vector<LocalIndex>> blocks_by_colour(const Communicator& comm,
                                                      const Weights& graph) {
  const std::vector<GlobalIndex> colours =
      on_all_ranks(comm, graph.row_layout, greedy_colours(comm, graph));
  std::vector<std::vector<LocalIndex>> lists(std::ranges::max(colours) + 1);
  for (LocalIndex block = 0; block < std::ssize(colours); ++block) {
    lists[colours[block]].push_back(block);
  }
  std::rotate(lists.begin() + colours.back(), lists.begin() + colours.back() + 1, lists.end());
  return lists;
}

}  // namespace

BlockOrdering block_ordering(const Communicator& comm, GraphView graph) {
  const Layout& layout = graph.layout;
  if (layout.global_size() == 0) return {Renumbering::identity(layout), {{0}, {0}}};
  Blocks blocks = aligned_blocks(comm, graph);
  const auto size_of = [&](LocalIndex block) {
    return blocks.starts[block + 1] - blocks.starts[block];
  };

  // Each rank gets an equal part of every colour, or if that has too few blocks, those near it.
  ColouredBlocks coloured;
  std::vector<Layout::Share> shares;
  std::vector<GlobalIndex> moves(blocks.count);
  GlobalIndex next = 0;
  for (const auto& colour : blocks_by_colour(comm, group_graph(comm, graph, blocks))) {
    const GlobalIndex first = coloured.colour_starts.emplace_back(next);
    GlobalIndex total = 0;
    for (const LocalIndex block : colour) total += size_of(block);
    for (const LocalIndex block : colour) {
      const bool is_ample = std::ssize(colour) >= comm.size();
      const GlobalIndex middle =
          (is_ample ? next - first : blocks.starts[block]) + size_of(block) / 2;
      shares.push_back({next, static_cast<int>(middle * comm.size() /
                                               (is_ample ? total : layout.global_size()))});
      coloured.block_starts.push_back(next);
      moves[block] = next - blocks.starts[block];
      next += size_of(block);
    }
  }
  coloured.block_starts.push_back(next);
  coloured.colour_starts.push_back(next);
  for_each_index(blocks.of.size(), [&](std::size_t i) { blocks.places[i] += moves[blocks.of[i]]; });
  return {{layout, Layout(next, shares, comm.rank()), std::move(blocks.places),
           std::vector<int>(layout.local_size(), 0)},
          std::move(coloured)};
}

}  // namespace echelon
