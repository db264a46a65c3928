// An order in which any range of rows is compact, so that it is a good partition for any number of
// ranks.

#include <numeric>

#include "solvers/ordering/cells.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// A cell's part of a vector stays in the first cache.
constexpr GlobalIndex rows_in_cell = 2048;
// One rank orders a graph of so many cells in about a millisecond. A larger one is coarsened again.
constexpr GlobalIndex most_bisected_cells = 4096;
constexpr GlobalIndex cells_in_cell = 16;

// Recursive bisection. Each cut runs halfway between two cells that are far apart.
class Bisection {
 public:
  explicit Bisection(const Pattern& graph)
      : graph_(graph),
        order_(graph.rows()),
        part_(graph.rows(), 0),
        distances_(graph.rows()),
        lean_(graph.rows()) {
    std::iota(order_.begin(), order_.end(), 0);
    bisect(0, graph.rows());
  }

  // Each cell's place.
  std::vector<GlobalIndex> places() const { return {part_.begin(), part_.end()}; }

 private:
  void bisect(LocalIndex first, LocalIndex end) {
    if (end - first < 2) return;
    const std::span cells(order_.data() + first, order_.data() + end);
    const LocalIndex one_end = farthest_from(cells.front(), cells);
    const LocalIndex other_end = farthest_from(one_end, cells);
    for (const LocalIndex cell : cells) lean_[cell] = {distances_[cell], distances_[cell]};
    farthest_from(other_end, cells);
    for (const LocalIndex cell : cells)
      lean_[cell].first -= std::min(distances_[cell], end - first - 1);
    std::ranges::sort(cells, {}, [this](LocalIndex cell) { return std::pair(lean_[cell], cell); });
    const LocalIndex middle = first + (end - first) / 2;
    for (const LocalIndex cell : cells.subspan(middle - first)) part_[cell] = middle;
    bisect(first, middle);
    bisect(middle, end);
  }

  // Within the part. Where that falls apart, the search goes on from the next cell that is left.
  LocalIndex farthest_from(LocalIndex start, std::span<const LocalIndex> cells) {
    for (const LocalIndex cell : cells) distances_[cell] = -1;
    std::vector<LocalIndex> queue{start};
    distances_[start] = 0;
    auto left = cells.begin();
    for (std::size_t k = 0; k < cells.size(); ++k) {
      if (k == queue.size()) {
        left = std::find_if(left, cells.end(), [this](LocalIndex c) { return distances_[c] < 0; });
        distances_[*left] = distances_[queue.back()] + 1;
        queue.push_back(*left);
      }
      for (const LocalIndex next : graph_.columns_of(queue[k])) {
        if (part_[next] != part_[start] || distances_[next] >= 0) continue;
        distances_[next] = distances_[queue[k]] + 1;
        queue.push_back(next);
      }
    }
    return queue.back();
  }

  const Pattern& graph_;
  std::vector<LocalIndex> order_;
  std::vector<LocalIndex> part_;  // where each cell's part begins in the order
  std::vector<LocalIndex> distances_;
  std::vector<std::pair<LocalIndex, LocalIndex>> lean_;  // towards the part's other end
};

std::vector<GlobalIndex> numbers_by(const Communicator& comm, GraphView graph, const Groups& cells);

// The place of every cell, on all ranks.
std::vector<GlobalIndex> places_of_cells(const Communicator& comm, const Weights& graph) {
  if (graph.rows() > most_bisected_cells) {
    const std::vector<GlobalIndex> own =
        numbers_by(comm, graph, grow_cells(comm, graph, cells_in_cell));
    return on_all_ranks(comm, graph.row_layout, std::vector<LocalIndex>(own.begin(), own.end()));
  }
  const Layout::Share all_to_root{0, 0};
  const Weights whole =
      redistribute(comm, graph, Layout(graph.rows(), {&all_to_root, 1}, comm.rank()));
  std::vector<GlobalIndex> places = Bisection(whole.local).places();
  comm.broadcast(places);
  return places;
}

// The new numbers of this rank's rows.
std::vector<GlobalIndex> numbers_by(const Communicator& comm, GraphView graph,
                                    const Groups& cells) {
  const std::vector<GlobalIndex> places = places_of_cells(comm, group_graph(comm, graph, cells));
  GroupPlaces grouped(comm, graph.layout, cells);
  std::vector<GlobalIndex> starts(cells.count);
  for (LocalIndex cell = 0; cell < cells.count; ++cell) starts[places[cell]] = grouped.sizes[cell];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), GlobalIndex{0});
  for_each_index(cells.of.size(),
                 [&](std::size_t i) { grouped.within[i] += starts[places[cells.of[i]]]; });
  return std::move(grouped.within);
}

}  // namespace

Renumbering locality_ordering(const Communicator& comm, GraphView graph) {
  const Layout& layout = graph.layout;
  if (layout.global_size() == 0) return Renumbering::identity(layout);
  const GlobalIndex size = std::min(rows_in_cell, layout.global_size() / 64 + 1);
  return {layout, Layout::even(comm, layout.global_size()),
          numbers_by(comm, graph, compact_cells(comm, graph, size)),
          std::vector<int>(layout.local_size(), 0)};
}

}  // namespace echelon
