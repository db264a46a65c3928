#include "solvers/direct/analysis/elimination_tree.hpp"

#include <numeric>

#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

std::vector<LocalIndex> places_in(std::span<const LocalIndex> order) {
  std::vector<LocalIndex> places(order.size());
  for (LocalIndex k = 0; k < std::ssize(order); ++k) places[order[k]] = k;
  return places;
}

// The graph by places in the order. Each row has its earlier neighbours and then its later ones.
// One pass with no branches makes it, and spares the two below their guesses and far reads.
class OrderedGraph {
 public:
  OrderedGraph(const Pattern& graph, std::span<const LocalIndex> order)
      : starts_(order.size() + 1), earlier_(order.size()), neighbours_(graph.nonzeros()) {
    const std::vector<LocalIndex> places = places_in(order);
    starts_[0] = 0;
    for_each_index(graph.rows(), [&](LocalIndex k) { starts_[k + 1] = graph.length(order[k]); });
    accumulate_lengths(starts_);
    for_each_row(graph, [&](LocalIndex vertex) {
      const LocalIndex k = places[vertex];
      LocalIndex* const row = neighbours_.data() + starts_[k];
      LocalIndex low = 0;
      LocalIndex high = graph.length(vertex) - 1;
      for (const LocalIndex neighbour : graph.columns_of(vertex)) {
        const LocalIndex place = row[low] = row[high] = places[neighbour];
        low += static_cast<LocalIndex>(place < k);
        high -= static_cast<LocalIndex>(place >= k);
      }
      earlier_[k] = low;
    });
  }

  LocalIndex rows() const { return static_cast<LocalIndex>(earlier_.size()); }
  std::span<const LocalIndex> before(LocalIndex k) const { return row(k).first(earlier_[k]); }
  std::span<const LocalIndex> after(LocalIndex k) const { return row(k).subspan(earlier_[k]); }

 private:
  std::span<const LocalIndex> row(LocalIndex k) const {
    return {neighbours_.data() + starts_[k], neighbours_.data() + starts_[k + 1]};
  }

  HostArray<Offset> starts_;
  HostArray<LocalIndex> earlier_;
  HostArray<LocalIndex> neighbours_;
};

// Liu's algorithm.
std::vector<LocalIndex> parents_in(const OrderedGraph& graph) {
  std::vector<LocalIndex> parent(graph.rows(), -1);
  std::vector<LocalIndex> ancestor(graph.rows(), -1);
  for (LocalIndex k = 0; k < graph.rows(); ++k) {
    for (LocalIndex node : graph.before(k)) {
      do {
        const LocalIndex next = std::exchange(ancestor[node], k);
        if (next < 0) parent[node] = k;
        node = next < 0 ? k : next;
      } while (node < k);
    }
  }
  return parent;
}

// After Gilbert, Ng and Peyton. A row of L is a subtree. Its weight is added at each of its leaves,
// and taken off where two of them meet and at its root, so that sums over descendants count it
// once. `places` leads from the graph's order to the tree's.
std::vector<LocalIndex> count_borders(const OrderedGraph& graph, std::span<const LocalIndex> places,
                                      const EliminationTree& tree) {
  const LocalIndex n = graph.rows();
  const std::vector<LocalIndex> rows_of_graph = places_in(places);
  std::vector<LocalIndex> first_descendant(n);
  std::iota(first_descendant.begin(), first_descendant.end(), 0);
  std::vector<LocalIndex> ancestor = first_descendant;
  const auto lowest_unfinished_ancestor = [&](LocalIndex node) {
    while (ancestor[node] != node) node = ancestor[node] = ancestor[ancestor[node]];
    return node;
  };
  std::vector<LocalIndex> last_leaf(n, -1);
  std::vector<std::int64_t> sums(n);
  for (LocalIndex k = 0; k < n; ++k) {
    for (const LocalIndex neighbour : graph.after(rows_of_graph[k])) {
      const LocalIndex row = places[neighbour];
      if (last_leaf[row] >= first_descendant[k]) continue;
      sums[k] += tree.pivots[row];
      const LocalIndex last = std::exchange(last_leaf[row], k);
      sums[last < 0 ? row : lowest_unfinished_ancestor(last)] -= tree.pivots[row];
    }
    if (const LocalIndex parent = tree.parent[k]; parent >= 0) {
      ancestor[k] = parent;
      sums[parent] += sums[k];
      first_descendant[parent] = std::min(first_descendant[parent], first_descendant[k]);
    }
  }
  return {sums.begin(), sums.end()};
}

}  // namespace

std::vector<LocalIndex> places_in_postorder(std::span<const LocalIndex> parent) {
  const auto n = static_cast<LocalIndex>(parent.size());
  std::vector<LocalIndex> sizes(n, 1);
  for (LocalIndex k = 0; k < n; ++k) {
    if (parent[k] >= 0) sizes[parent[k]] += sizes[k];
  }
  std::vector<LocalIndex> places(n);
  std::vector<LocalIndex> room_ends(n);  // for the children that have no place yet
  LocalIndex roots_end = n;
  for (LocalIndex k = n - 1; k >= 0; --k) {
    LocalIndex& end = parent[k] < 0 ? roots_end : room_ends[parent[k]];
    places[k] = room_ends[k] = end - 1;
    end -= sizes[k];
  }
  return places;
}

EliminationTree elimination_tree(const WeightedGraph& graph, std::span<const LocalIndex> order) {
  const LocalIndex n = graph.rows();
  const OrderedGraph ordered(graph, order);
  const std::vector<LocalIndex> parent = parents_in(ordered);
  const std::vector<LocalIndex> places = places_in_postorder(parent);
  EliminationTree tree;
  tree.vertex.resize(n);
  tree.parent.resize(n);
  tree.pivots.resize(n);
  for (LocalIndex k = 0; k < n; ++k) {
    tree.vertex[places[k]] = order[k];
    tree.parent[places[k]] = parent[k] < 0 ? -1 : places[parent[k]];
    tree.pivots[places[k]] = graph.weights[order[k]];
  }
  tree.border = count_borders(ordered, places, tree);
  for (LocalIndex k = 0; k < n; ++k) tree.cost += cost_of(tree.pivots[k], tree.border[k]);
  return tree;
}

}  // namespace echelon
