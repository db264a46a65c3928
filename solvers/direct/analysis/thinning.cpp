#include "solvers/direct/analysis/thinning.hpp"

#include <utility>

namespace echelon {
namespace {

constexpr double least_share_of_a_side = 0.4;
constexpr int most_thinnings = 4;
constexpr double least_gain_of_a_thinning = 0.02;

// The lightest cut through a band of vertices, by Dinic's maximum flow from the first side to the
// second. A vertex lets its weight through, from its entrance to its exit, and an edge any amount.
class BandCut {
 public:
  explicit BandCut(const WeightedGraph& graph)
      : graph_(graph), entrance_level_(graph.rows(), closed), vertices_(graph.rows()) {}

  // The band is the separator of `sides`, and is dealt out to the sides but for the cut.
  void cut(std::span<const LocalIndex> band, std::span<Side> sides) {
    prepare(band, sides);
    while (find_levels(band)) {
      for (const LocalIndex start : starts_) {
        while (push_from(start)) {
        }
      }
    }
    for (const LocalIndex v : band) {
      sides[v] = vertices_[v].exit_level != unreached ? Side::first
                 : entrance_level_[v] != unreached    ? Side::separator
                                                      : Side::second;
      entrance_level_[v] = closed;
    }
  }

 private:
  static constexpr LocalIndex unreached = -1;
  static constexpr LocalIndex closed = -2;  // outside the band, or a dead end
  static constexpr LocalIndex source = -1;

  struct Vertex {
    LocalIndex exit_level;
    LocalIndex next_edge;
    LocalIndex first_feeder;
    LocalIndex flow;
    bool is_end;
  };

  // Where each unit of the flow through a vertex comes from.
  std::span<LocalIndex> feeders_of(LocalIndex v) {
    return std::span(feeders_).subspan(vertices_[v].first_feeder, vertices_[v].flow);
  }

  void prepare(std::span<const LocalIndex> band, std::span<const Side> sides) {
    starts_.clear();
    LocalIndex capacity = 0;
    for (const LocalIndex v : band) {
      bool is_start = false;
      bool is_end = false;
      for (const LocalIndex u : graph_.columns_of(v)) {
        is_start |= sides[u] == Side::first;
        is_end |= sides[u] == Side::second;
      }
      if (is_start) starts_.push_back(v);
      vertices_[v] = {.first_feeder = capacity, .is_end = is_end};
      capacity += graph_.weights[v];
    }
    feeders_.resize(capacity);
  }

  // Calls visit(u) for each exit that has room for flow from an entrance: its own, or by turning
  // flow back.
  template <class Visit>
  void for_exits_from(LocalIndex v, Visit visit) {
    for (const LocalIndex u : feeders_of(v)) {
      if (u != source) visit(u);
    }
    if (vertices_[v].flow < graph_.weights[v]) visit(v);
  }

  // A search in breadth. True if more can flow.
  bool find_levels(std::span<const LocalIndex> band) {
    for (const LocalIndex v : band) {
      entrance_level_[v] = vertices_[v].exit_level = unreached;
      vertices_[v].next_edge = 0;
    }
    queue_ = starts_;
    for (const LocalIndex v : starts_) entrance_level_[v] = 0;
    bool reaches_end = false;
    for (std::size_t k = 0; k < queue_.size(); ++k) {
      const LocalIndex level = entrance_level_[queue_[k]];
      const auto enter = [&](LocalIndex v) {
        if (entrance_level_[v] != unreached) return;
        entrance_level_[v] = level + 1;
        queue_.push_back(v);
      };
      for_exits_from(queue_[k], [&](LocalIndex u) {
        if (vertices_[u].exit_level != unreached) return;
        vertices_[u].exit_level = level;
        reaches_end |= vertices_[u].is_end;
        if (vertices_[u].is_end) return;
        for (const LocalIndex v : graph_.columns_of(u)) enter(v);
        if (vertices_[u].flow > 0) enter(u);
      });
    }
    return reaches_end;
  }

  // The next entrance on the given level from an exit, or -1.
  LocalIndex next_entrance(LocalIndex u, LocalIndex level) {
    const auto neighbours = graph_.columns_of(u);
    for (LocalIndex& k = vertices_[u].next_edge; k < std::ssize(neighbours); ++k) {
      if (entrance_level_[neighbours[k]] == level) return neighbours[k];
    }
    return vertices_[u].flow > 0 && entrance_level_[u] == level ? u : -1;
  }

  // A search in depth through the levels, for one more unit of flow.
  bool push_from(LocalIndex start) {
    path_.assign(1, {start, -1});
    while (!path_.empty()) {
      const LocalIndex entrance = path_.back().entrance;
      LocalIndex& exit = path_.back().exit;
      const auto level = static_cast<LocalIndex>(path_.size()) - 1;
      exit = -1;
      for_exits_from(entrance, [&](LocalIndex u) {
        if (vertices_[u].exit_level == level) exit = u;
      });
      if (exit < 0) {
        entrance_level_[entrance] = closed;
        path_.pop_back();
      } else if (vertices_[exit].is_end) {
        send_along_path();
        return true;
      } else if (const LocalIndex next = next_entrance(exit, level + 1); next >= 0) {
        path_.push_back({next, -1});
      } else {
        vertices_[exit].exit_level = closed;
      }
    }
    return false;
  }

  void send_along_path() {
    LocalIndex from = source;
    for (const auto [entrance, exit] : path_) {
      Vertex& vertex = vertices_[entrance];
      if (exit != entrance) {
        *std::ranges::find(feeders_of(entrance), exit) = feeders_of(entrance).back();
        --vertex.flow;
      }
      if (from != entrance) feeders_[vertex.first_feeder + vertex.flow++] = from;
      from = exit;
    }
  }

  struct Hop {
    LocalIndex entrance;
    LocalIndex exit;
  };

  const WeightedGraph& graph_;
  std::vector<LocalIndex> entrance_level_;
  HostArray<Vertex> vertices_;  // set for the band alone
  std::vector<LocalIndex> feeders_;
  std::vector<LocalIndex> starts_;
  std::vector<LocalIndex> queue_;
  std::vector<Hop> path_;
};

// Takes the separator's neighbours into it, but leaves each side its share. Returns its vertices.
std::vector<LocalIndex> widen_separator(const WeightedGraph& graph, std::span<Side> sides) {
  SideWeights weights(graph, sides);
  const double least = least_share_of_a_side * weights.total();
  std::vector<LocalIndex> band;
  for (LocalIndex v = 0; v < graph.rows(); ++v) {
    if (sides[v] == Side::separator) band.push_back(v);
  }
  for (std::size_t k = 0, end = band.size(); k < end; ++k) {
    for (const LocalIndex u : graph.columns_of(band[k])) {
      if (sides[u] == Side::separator || weights[sides[u]] - graph.weights[u] < least) continue;
      weights[sides[u]] -= graph.weights[u];
      sides[u] = Side::separator;
      band.push_back(u);
    }
  }
  return band;
}

}  // namespace

void thin_separator(const WeightedGraph& graph, std::span<Side> sides) {
  BandCut flow(graph);
  LocalIndex weight = SideWeights(graph, sides)[Side::separator];
  for (int round = 0; round < most_thinnings; ++round) {
    flow.cut(widen_separator(graph, sides), sides);
    const LocalIndex before = std::exchange(weight, SideWeights(graph, sides)[Side::separator]);
    if (before - weight < least_gain_of_a_thinning * before) break;
  }
}

}  // namespace echelon
