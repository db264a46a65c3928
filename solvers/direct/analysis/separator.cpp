#include "solvers/direct/analysis/separator.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "solvers/direct/analysis/metis.hpp"
#include "solvers/direct/analysis/thinning.hpp"
#include "solvers/sharing/work_sharing.hpp"

// METIS spends nearly all its time on the finest levels of a graph. So it gets a much coarser one,
// and a maximum flow then thins the separator that it finds there.
namespace echelon {
namespace {

constexpr LocalIndex largest_cluster = 32;
constexpr LocalIndex fewest_clusters = 300;
// A further try gains a few percent, so the factor must take so many times as long as one does.
constexpr double worth_another_try = 50;
constexpr int most_tries = 8;
// Cuts that shave less off a graph would have to be very many.
constexpr double largest_share_of_a_side = 0.9;
// Clusters with more neighbours on average are not those of a mesh, and hide its cuts.
constexpr Offset degree_of_mesh_clusters = 32;
// A graph of higher mean degree has edges across the axes.
constexpr Offset degree_of_axial_grids = 10;

// Connected sets of vertices, and the graph between them.
struct Clusters {
  std::vector<LocalIndex> of_vertex;
  WeightedGraph graph;
};

// Each grows in breadth, up to a size. One that is hemmed in early joins a neighbour.
std::vector<LocalIndex> grow_clusters(const Pattern& graph, std::size_t size, LocalIndex& count) {
  std::vector<LocalIndex> of_vertex(graph.rows(), -1);
  std::vector<LocalIndex> members;
  for (LocalIndex start = 0; start < graph.rows(); ++start) {
    if (of_vertex[start] >= 0) continue;
    of_vertex[start] = count;
    members.assign(1, start);
    LocalIndex neighbour = -1;
    for (std::size_t k = 0; k < members.size() && members.size() < size; ++k) {
      for (const LocalIndex u : graph.columns_of(members[k])) {
        if (of_vertex[u] >= 0) {
          if (neighbour < 0 && of_vertex[u] != count) neighbour = of_vertex[u];
        } else if (members.size() < size) {
          of_vertex[u] = count;
          members.push_back(u);
        }
      }
    }
    if (4 * members.size() <= size && neighbour >= 0) {
      for (const LocalIndex v : members) of_vertex[v] = neighbour;
    } else {
      ++count;
    }
  }
  return of_vertex;
}

Clusters clusters_of(const WeightedGraph& graph, LocalIndex size) {
  LocalIndex count = 0;
  Clusters clusters{grow_clusters(graph, size, count), {}};
  WeightedGraph& coarse = clusters.graph;
  coarse.weights.resize(count);
  std::vector<LocalIndex> first_member(count, -1);
  HostArray<LocalIndex> next_member(graph.rows());
  for (LocalIndex v = graph.rows() - 1; v >= 0; --v) {
    coarse.weights[clusters.of_vertex[v]] += graph.weights[v];
    next_member[v] = std::exchange(first_member[clusters.of_vertex[v]], v);
  }
  std::vector<LocalIndex> last_seen_from(count, -1);
  HostArray<LocalIndex> row(count + 1);
  for (LocalIndex c = 0; c < count; ++c) {
    last_seen_from[c] = c;
    LocalIndex length = 0;
    for (LocalIndex v = first_member[c]; v >= 0; v = next_member[v]) {
      for (const LocalIndex u : graph.columns_of(v)) {
        const LocalIndex other = row[length] = clusters.of_vertex[u];
        length += static_cast<LocalIndex>(std::exchange(last_seen_from[other], c) != c);
      }
    }
    std::copy_n(row.begin(), length, extend(coarse.columns, length));
    coarse.pointers.push_back(std::ssize(coarse.columns));
  }
  return clusters;
}

std::vector<Side> sides_of_members(std::span<const LocalIndex> set_of_vertex,
                                   std::span<const Side> side_of_set) {
  std::vector<Side> sides(set_of_vertex.size());
  std::ranges::transform(set_of_vertex, sides.begin(),
                         [&](LocalIndex k) { return side_of_set[k]; });
  return sides;
}

struct Components {
  std::vector<LocalIndex> of_vertex;
  std::vector<LocalIndex> weights;
};

Components components_of(const WeightedGraph& graph) {
  Components components{std::vector<LocalIndex>(graph.rows(), -1), {}};
  std::vector<LocalIndex> queue;
  for (LocalIndex start = 0; start < graph.rows(); ++start) {
    if (components.of_vertex[start] >= 0) continue;
    const auto number = static_cast<LocalIndex>(components.weights.size());
    components.of_vertex[start] = number;
    queue.assign(1, start);
    for (std::size_t k = 0; k < queue.size(); ++k) {
      for (const LocalIndex u : graph.columns_of(queue[k])) {
        if (components.of_vertex[u] >= 0) continue;
        components.of_vertex[u] = number;
        queue.push_back(u);
      }
    }
    components.weights.push_back(0);
    for (const LocalIndex v : queue) components.weights.back() += graph.weights[v];
  }
  return components;
}

// Each component, from the largest down, goes to the smaller side.
std::vector<Side> sides_by_components(const Components& components) {
  std::vector<LocalIndex> by_weight(components.weights.size());
  std::iota(by_weight.begin(), by_weight.end(), 0);
  std::ranges::sort(by_weight, {},
                    [&](LocalIndex c) { return std::pair(-components.weights[c], c); });
  std::vector<Side> side_of_component(by_weight.size());
  LocalIndex lead_of_first = 0;
  for (const LocalIndex c : by_weight) {
    side_of_component[c] = lead_of_first <= 0 ? Side::first : Side::second;
    lead_of_first += lead_of_first <= 0 ? components.weights[c] : -components.weights[c];
  }
  std::vector<Side> sides(components.of_vertex.size());
  std::ranges::transform(components.of_vertex, sides.begin(),
                         [&](LocalIndex c) { return side_of_component[c]; });
  return sides;
}

// The vertices by their distance from one, in a connected graph.
std::vector<LocalIndex> search_in_breadth(const Pattern& graph, LocalIndex start,
                                          std::vector<LocalIndex>& distances) {
  distances.assign(graph.rows(), -1);
  distances[start] = 0;
  std::vector<LocalIndex> queue{start};
  queue.reserve(graph.rows());
  for (std::size_t k = 0; k < queue.size(); ++k) {
    for (const LocalIndex u : graph.columns_of(queue[k])) {
      if (distances[u] >= 0) continue;
      distances[u] = distances[queue[k]] + 1;
      queue.push_back(u);
    }
  }
  return queue;
}

// The middle layer, as seen from a far corner. In a grid whose edges all follow the axes, that is a
// diagonal plane, which is lighter than any that clusters show.
std::vector<Side> sides_by_distance(const Pattern& graph, LocalIndex start) {
  std::vector<LocalIndex> distances;
  const LocalIndex corner = search_in_breadth(graph, start, distances).back();
  const LocalIndex median = search_in_breadth(graph, corner, distances)[graph.rows() / 2];
  std::vector<Side> sides(graph.rows());
  std::ranges::transform(distances, sides.begin(), [middle = distances[median]](LocalIndex d) {
    return d < middle ? Side::first : d > middle ? Side::second : Side::separator;
  });
  return sides;
}

// Lower is better, and a cut that is of no use is infinitely bad.
double badness_of(const WeightedGraph& graph, std::span<const Side> sides) {
  SideWeights weights(graph, sides);
  const double first = weights[Side::first];
  const double second = weights[Side::second];
  if (first * second == 0 || std::max(first, second) > largest_share_of_a_side * weights.total()) {
    return std::numeric_limits<double>::infinity();
  }
  return weights[Side::separator] / std::sqrt(first * second);
}

// The best of some tries, which are numbered: those of METIS on the clusters, and then two more.
// Spare threads make tries ahead, in case they are wanted.
class Tries {
 public:
  static constexpr int on_the_graph = most_tries;
  static constexpr int by_distance = most_tries + 1;

  Tries(const WeightedGraph& graph, const Clusters& clusters, std::uint32_t seed)
      : graph_(graph), clusters_(clusters), seed_(seed) {}

  void make_ahead(std::span<const int> numbers) {
    if (thread_count() == 1) return;
    hand_out(numbers.size(), thread_count(),
             [&](std::size_t k, int /*part*/) { ahead_[numbers[k]] = make(numbers[k], never); });
  }

  // One that is `hopeless` before its thinning is dropped.
  void consider(int number, double hopeless = never) {
    std::optional<Try>& ahead = ahead_[number];
    Try next = ahead ? std::move(*ahead) : make(number, hopeless);
    if (next.first_badness >= hopeless) return;
    if (const double badness = badness_of(graph_, next.sides); badness < least_badness_) {
      least_badness_ = badness;
      best_ = std::move(next.sides);
    }
  }

  std::vector<Side>& best() { return best_; }
  double least_badness() const { return least_badness_; }

 private:
  static constexpr double never = std::numeric_limits<double>::infinity();

  struct Try {
    std::vector<Side> sides;
    double first_badness;
  };

  std::vector<Side> first_sides(int number) const {
    const auto seed_of_try = [&](int k) {
      return static_cast<int>((seed_ * most_tries + k) & 0x7fffffffU);
    };
    if (number == on_the_graph) return metis_separator(graph_, seed_of_try(0));
    if (number == by_distance)
      return sides_by_distance(graph_, static_cast<LocalIndex>(seed_ % graph_.rows()));
    return sides_of_members(clusters_.of_vertex,
                            metis_separator(clusters_.graph, seed_of_try(number)));
  }

  Try make(int number, double hopeless) const {
    std::vector<Side> sides = first_sides(number);
    const double badness = badness_of(graph_, sides);
    if (badness < hopeless) thin_separator(graph_, sides);
    return {std::move(sides), badness};
  }

  const WeightedGraph& graph_;
  const Clusters& clusters_;
  std::uint32_t seed_;
  std::array<std::optional<Try>, by_distance + 1> ahead_;
  std::vector<Side> best_;
  double least_badness_ = never;
};

}  // namespace

double flops_for_a_separator(const Pattern& graph) {
  return 1'000.0 * static_cast<double>(graph.nonzeros()) + 8'000.0 * graph.rows();
}

double guess_multiplications(const WeightedGraph& graph, LocalIndex separator_weight) {
  const double rows = std::accumulate(graph.weights.begin(), graph.weights.end(), 0);
  return 4 * rows * separator_weight * std::sqrt(separator_weight);
}

std::vector<Side> find_separator(const WeightedGraph& graph, std::uint32_t seed,
                                 int flops_per_multiplication) {
  const Clusters clusters =
      clusters_of(graph, std::clamp(graph.rows() / fewest_clusters, 1, largest_cluster));
  const Components components = components_of(clusters.graph);
  if (std::ranges::max(components.weights) < fewest_vertices_to_cut) return {};
  if (components.weights.size() > 1) {
    return sides_of_members(clusters.of_vertex, sides_by_components(components));
  }
  if (clusters.graph.rows() < 3) return {};

  Tries tries(graph, clusters, seed);
  const std::vector<Side>& best = tries.best();
  const auto tries_that_pay = [&] {
    if (best.empty()) return 1.0;
    const double flops = flops_per_multiplication *
                         guess_multiplications(graph, SideWeights(graph, best)[Side::separator]);
    return 1 + std::floor(flops / (worth_another_try * flops_for_a_separator(graph)));
  };
  // The graph itself is worth a try where the clusters fail, or where the factor is very dear.
  const auto graph_is_worth_a_try = [&] {
    const bool clusters_blur =
        clusters.graph.nonzeros() > degree_of_mesh_clusters * clusters.graph.rows();
    return clusters.graph.rows() < graph.rows() &&
           (clusters_blur || best.empty() || 2 * tries_that_pay() > most_tries);
  };
  const bool is_axial = graph.nonzeros() < degree_of_axial_grids * graph.rows();
  if (is_axial) tries.make_ahead(std::array{0, Tries::by_distance});
  tries.consider(0);
  if (thread_count() > 1) {
    std::vector<int> likely(
        static_cast<std::size_t>(std::min<double>(tries_that_pay(), most_tries)) - 1);
    std::iota(likely.begin(), likely.end(), 1);
    if (graph_is_worth_a_try()) likely.push_back(Tries::on_the_graph);
    tries.make_ahead(likely);
  }
  for (int k = 1; k < most_tries && k < tries_that_pay(); ++k) tries.consider(k);
  if (graph_is_worth_a_try()) tries.consider(Tries::on_the_graph);
  // A layer is thin already, so one that is much worse will not catch up.
  if (is_axial) tries.consider(Tries::by_distance, 1.1 * tries.least_badness());
  return std::move(tries.best());
}

}  // namespace echelon
