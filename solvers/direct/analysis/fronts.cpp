#include "solvers/direct/analysis/fronts.hpp"

#include <numeric>

namespace echelon {
namespace {

// What things cost besides arithmetic, in multiplications.
constexpr double cost_of_a_stored_zero = 125;
constexpr double cost_of_a_contributed_entry = 12;
constexpr double cost_of_a_front = 15'000;

std::int64_t triangle_of(std::int64_t rows) { return rows * (rows + 1) / 2; }

// The children of each node of a forest. The roots are those of one more node, at the end.
class ChildLists {
 public:
  explicit ChildLists(std::span<const LocalIndex> parent)
      : starts_(parent.size() + 3), children_(parent.size()) {
    const auto n = static_cast<LocalIndex>(parent.size());
    const auto list_of = [&](LocalIndex k) { return parent[k] < 0 ? n : parent[k]; };
    for (LocalIndex k = 0; k < n; ++k) ++starts_[list_of(k) + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (LocalIndex k = 0; k < n; ++k) children_[starts_[list_of(k) + 1]++] = k;
  }

  std::span<LocalIndex> of(LocalIndex node) {
    return {children_.data() + starts_[node], children_.data() + starts_[node + 1]};
  }
  template <class Key>
  std::span<LocalIndex> largest_first(LocalIndex node, Key key) {
    std::ranges::sort(of(node), {}, [&](LocalIndex k) { return std::pair(-key(k), k); });
    return of(node);
  }

 private:
  std::vector<LocalIndex> starts_;
  std::vector<LocalIndex> children_;
};

// A child that joins its parent has all the parent's rows for a border, and so more zeros.
double cost_of_widening(LocalIndex pivots, LocalIndex border, LocalIndex rows_of_parent) {
  const FactorCost apart = cost_of(pivots, border);
  const FactorCost merged = cost_of(pivots, rows_of_parent);
  return cost_of_a_stored_zero * static_cast<double>(merged.entries - apart.entries) +
         (merged.multiplications - apart.multiplications);
}

double cost_of_staying_apart(LocalIndex border) {
  return cost_of_a_contributed_entry * static_cast<double>(triangle_of(border)) + cost_of_a_front;
}

// Parents come after their children, and `first` is not set.
struct Amalgamation {
  std::vector<Front> fronts;
  std::vector<LocalIndex> front_of_node;
};

Amalgamation amalgamate(const EliminationTree& tree) {
  const auto n = static_cast<LocalIndex>(tree.parent.size());
  ChildLists children(tree.parent);
  std::vector<LocalIndex> pivots = tree.pivots;
  // A child's earlier zeros count against it, or a chain would creep up to a wide, empty front.
  std::vector<double> waste(n);
  std::vector<bool> merged(n);
  LocalIndex count = n;
  for (LocalIndex k = 0; k < n; ++k) {
    for (const LocalIndex child :
         children.largest_first(k, [&](LocalIndex node) { return tree.border[node]; })) {
      const LocalIndex border = tree.border[child];
      const double more = cost_of_widening(pivots[child], border, pivots[k] + tree.border[k]);
      if (more > 0 && waste[child] + more >= cost_of_staying_apart(border)) continue;
      waste[k] += waste[child] + more;
      pivots[k] += pivots[child];
      merged[child] = true;
      --count;
    }
  }
  Amalgamation result{std::vector<Front>(count), std::vector<LocalIndex>(n)};
  for (LocalIndex k = n - 1; k >= 0; --k) {
    const LocalIndex above = tree.parent[k] < 0 ? -1 : result.front_of_node[tree.parent[k]];
    result.front_of_node[k] = merged[k] ? above : --count;
    if (!merged[k]) result.fronts[count] = {0, pivots[k], tree.border[k], above};
  }
  return result;
}

// The place of each front in Liu's postorder, which keeps the stack of contribution blocks lowest:
// a child goes first if it needs much more than it leaves.
std::vector<LocalIndex> places_for_a_low_stack(std::span<const Front> fronts) {
  const auto n = static_cast<LocalIndex>(fronts.size());
  std::vector<LocalIndex> parent(n);
  std::ranges::transform(fronts, parent.begin(), &Front::parent);
  ChildLists children(parent);
  std::vector<std::int64_t> peaks(n);
  std::vector<LocalIndex> sizes(n, 1);
  const auto block_of = [&](LocalIndex k) { return triangle_of(fronts[k].border); };
  for (LocalIndex k = 0; k < n; ++k) {
    std::int64_t stack = 0;
    for (const LocalIndex child :
         children.largest_first(k, [&](LocalIndex c) { return peaks[c] - block_of(c); })) {
      peaks[k] = std::max(peaks[k], stack + peaks[child]);
      stack += block_of(child);
      sizes[k] += sizes[child];
    }
    peaks[k] = std::max(peaks[k], stack + triangle_of(fronts[k].pivots + fronts[k].border));
  }
  std::vector<LocalIndex> places(n);
  for (LocalIndex k = n; k >= 0; --k) {
    LocalIndex last = k == n ? -1 : places[k] - sizes[k];
    for (const LocalIndex child : children.of(k)) places[child] = last += sizes[child];
  }
  return places;
}

}  // namespace

Analysis form_fronts(const EliminationTree& tree, std::span<const LocalIndex> vertex_of_row) {
  const auto [fronts, front_of_node] = amalgamate(tree);
  const std::vector<LocalIndex> places = places_for_a_low_stack(fronts);
  Analysis analysis;
  analysis.fronts.resize(fronts.size());
  for (std::size_t k = 0; k < fronts.size(); ++k) {
    Front& front = analysis.fronts[places[k]] = fronts[k];
    if (front.parent >= 0) front.parent = places[front.parent];
  }

  std::vector<LocalIndex> next_of_front;
  next_of_front.reserve(fronts.size());
  LocalIndex first = 0;
  for (Front& front : analysis.fronts) {
    next_of_front.push_back(front.first = first);
    first += front.pivots;
    analysis.cost += cost_of(front.pivots, front.border);
  }
  std::vector<LocalIndex> next_of_vertex(tree.vertex.size());
  for (std::size_t k = 0; k < tree.vertex.size(); ++k) {
    LocalIndex& next = next_of_front[places[front_of_node[k]]];
    next_of_vertex[tree.vertex[k]] = std::exchange(next, next + tree.pivots[k]);
  }
  analysis.position.resize(vertex_of_row.size());
  std::ranges::transform(vertex_of_row, analysis.position.begin(),
                         [&](LocalIndex vertex) { return next_of_vertex[vertex]++; });
  return analysis;
}

}  // namespace echelon
