#include "solvers/direct/analysis/elimination_tree.hpp"

#include <numeric>

namespace echelon {
namespace {

std::vector<LocalIndex> places_in(std::span<const LocalIndex> order) {
  std::vector<LocalIndex> places(order.size());
  for (LocalIndex k = 0; k < std::ssize(order); ++k) places[order[k]] = k;
  return places;
}

// Liu's algorithm.
std::vector<LocalIndex> parents_in(const Pattern& graph, std::span<const LocalIndex> order) {
  const std::vector<LocalIndex> places = places_in(order);
  std::vector<LocalIndex> parent(order.size(), -1);
  std::vector<LocalIndex> ancestor(order.size(), -1);
  for (LocalIndex k = 0; k < graph.rows(); ++k) {
    for (const LocalIndex neighbour : graph.columns_of(order[k])) {
      for (LocalIndex node = places[neighbour]; node < k;) {
        const LocalIndex next = std::exchange(ancestor[node], k);
        if (next < 0) parent[node] = k;
        node = next < 0 ? k : next;
      }
    }
  }
  return parent;
}

// After Gilbert, Ng and Peyton. A row of L is a subtree. Its weight is added at each of its leaves,
// and taken off where two of them meet and at its root, so that sums over descendants count it
// once.
std::vector<LocalIndex> count_borders(const Pattern& graph, const EliminationTree& tree) {
  const LocalIndex n = graph.rows();
  const std::vector<LocalIndex> places = places_in(tree.vertex);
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
    for (const LocalIndex neighbour : graph.columns_of(tree.vertex[k])) {
      const LocalIndex row = places[neighbour];
      if (row < k || last_leaf[row] >= first_descendant[k]) continue;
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
  const std::vector<LocalIndex> parent = parents_in(graph, order);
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
  tree.border = count_borders(graph, tree);
  for (LocalIndex k = 0; k < n; ++k) tree.cost += cost_of(tree.pivots[k], tree.border[k]);
  return tree;
}

}  // namespace echelon
