#include "solvers/direct/analysis/analysis.hpp"

#include <cmath>
#include <limits>

#include "base/threads.hpp"
#include "solvers/direct/analysis/dissection.hpp"
#include "solvers/direct/analysis/fronts.hpp"
#include "solvers/direct/analysis/gather.hpp"
#include "solvers/direct/analysis/sample.hpp"
#include "solvers/ordering/minimum_degree.hpp"

namespace echelon {
namespace {

constexpr LocalIndex smallest_sample = 2'000;
constexpr LocalIndex largest_sample_of_a_mesh = 54'000;
// What minimum degree takes for each row and nonzero, in the factorisation's flops.
constexpr double flops_of_minimum_degree = 3'000;
// Dissection seldom saves more, on a matrix that is cheap enough for the samples to pass it.
constexpr double most_gain_of_dissection = 8;

Offset size_of(const Communicator& comm, const DistributedPattern& pattern) {
  return pattern.layout.global_size() + comm.sum(pattern.local.nonzeros());
}

// Takes ever larger balls, until two of one size agree.
bool samples_exceed(const Communicator& comm, const DistributedPattern& pattern,
                    double multiplications) {
  double last = std::numeric_limits<double>::infinity();
  for (LocalIndex rows = smallest_sample; rows <= pattern.layout.global_size() / 6; rows *= 3) {
    const Sample sample = sample_of(comm, pattern, rows, 1);
    // Unless the balls have reached the matrix's width, the work for each row goes on growing, at
    // least as in a plate. Half of that is counted.
    const double balls = static_cast<double>(pattern.layout.global_size()) / rows;
    const double growth = sample.multiplications > 1.5 * last ? std::sqrt(balls) / 2 : 1;
    const double enough = multiplications / growth;
    if (sample.multiplications > enough &&
        sample_of(comm, pattern, rows, 2).multiplications > enough) {
      return true;
    }
    if (rows >= largest_sample_of_a_mesh && !sample.expands) break;
    last = sample.multiplications;
  }
  return false;
}

// True for a mesh so solid that minimum degree need not be tried first.
bool is_plainly_for_dissection(const Communicator& comm, const DistributedPattern& pattern,
                               int flops_per_multiplication) {
  if (pattern.layout.global_size() < 24 * smallest_sample) return false;
  const auto size = static_cast<double>(size_of(comm, pattern));
  const auto costs_over = [&](LocalIndex rows, double flops_each) {
    const Sample sample = sample_of(comm, pattern, rows, 1);
    return !sample.expands && flops_per_multiplication * sample.multiplications > flops_each * size;
  };
  return costs_over(smallest_sample, flops_of_minimum_degree / 8) &&
         costs_over(3 * smallest_sample, flops_of_minimum_degree / 2);
}

// On rank 0.
CompressedGraph gather_graph(const Communicator& comm, const DistributedPattern& pattern) {
  const Pattern whole = comm.size() > 1 ? gather_pattern(comm, pattern) : Pattern{};
  CompressedGraph graph;
  comm.agree([&] { graph = compressed_graph(comm.size() > 1 ? whole : pattern.local); });
  return graph;
}

void share_analysis(const Communicator& comm, Analysis& analysis) {
  if (comm.size() == 1) return;
  std::vector<LocalIndex> position(analysis.position.begin(), analysis.position.end());
  comm.broadcast(position);
  analysis.position.assign(position.begin(), position.end());
  comm.broadcast(analysis.fronts);
  comm.broadcast(analysis.cost);
  comm.broadcast(analysis.ordering);
}

// The cheapest order so far. Only rank 0 has its tree.
struct BestOrder {
  EliminationTree tree;
  const char* name = nullptr;
  double multiplications = std::numeric_limits<double>::infinity();

  // Collective.
  template <class MakeTree>
  void consider(const Communicator& comm, const char* its_name, MakeTree make_tree) {
    EliminationTree other;
    comm.agree([&] { other = make_tree(); });
    comm.broadcast(other.cost);
    if (other.cost.multiplications >= multiplications) return;
    multiplications = other.cost.multiplications;
    tree = std::move(other);
    name = its_name;
  }
};

}  // namespace

std::optional<Analysis> analyse_within(const Communicator& comm, const DistributedPattern& pattern,
                                       int flops_per_multiplication, double most_flops) {
  const CompressedGraph whole = gather_graph(comm, pattern);
  const WeightedGraph& graph = whole.graph;
  BestOrder best;
  const auto flops = [&] { return flops_per_multiplication * best.multiplications; };
  std::optional<EliminationTree> made_ahead;
  const auto by_minimum_degree = [&] { return elimination_tree(graph, minimum_degree(graph)); };
  const auto try_minimum_degree = [&] {
    best.consider(comm, "amd",
                  [&] { return made_ahead ? std::move(*made_ahead) : by_minimum_degree(); });
  };
  const auto try_dissection = [&](const std::function<void()>& side_job) {
    const std::vector<LocalIndex> order = dissect(comm, graph, flops_per_multiplication, side_job);
    best.consider(comm, "dissection", [&] { return elimination_tree(graph, order); });
  };
  if (is_plainly_for_dissection(comm, pattern, flops_per_multiplication)) {
    // The halves of the first cut keep only two threads busy.
    try_dissection([&, has_spare_thread = thread_count() > 2] {
      if (has_spare_thread) made_ahead = by_minimum_degree();
    });
    // The sample may have misled, and a second opinion now adds under 3%.
    const auto size = static_cast<double>(comm.max(graph.rows() + graph.nonzeros()));
    if (flops() > 33 * flops_of_minimum_degree * size) try_minimum_degree();
  } else {
    try_minimum_degree();
    if (flops() > most_gain_of_dissection * most_flops) return std::nullopt;
    if (comm.any(dissection_pays(graph, flops()))) try_dissection({});
  }
  Analysis analysis;
  comm.agree([&] {
    analysis = form_fronts(best.tree, whole.vertex_of_row);
    analysis.ordering = best.name;
    assign_ranks(analysis.fronts, comm.size());
  });
  share_analysis(comm, analysis);
  return analysis;
}

Analysis analyse(const Communicator& comm, const DistributedPattern& pattern,
                 int flops_per_multiplication) {
  const Offset size = size_of(comm, pattern);
  comm.agree([&] {
    if (size <= analysis_limit) return;
    throw bad_input(
        "too large for the direct solver: its rows and nonzeros add up to {}, and the ordering "
        "takes at most {}\n  use an iterative method",
        size, analysis_limit);
  });
  const double no_limit = std::numeric_limits<double>::infinity();
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): with no limit, it never gives up
  return *analyse_within(comm, pattern, flops_per_multiplication, no_limit);
}

bool is_plainly_beyond(const Communicator& comm, const DistributedPattern& pattern,
                       int flops_per_multiplication, double most_flops) {
  return size_of(comm, pattern) > analysis_limit ||
         samples_exceed(comm, pattern, most_flops / flops_per_multiplication);
}

}  // namespace echelon
