#include "solvers/direct/analysis/analysis.hpp"

#include "solvers/direct/analysis/fronts.hpp"
#include "solvers/direct/analysis/gather.hpp"
#include "solvers/ordering/minimum_degree.hpp"

namespace echelon {
namespace {

// On rank 0.
CompressedGraph gather_graph(const Communicator& comm, const DistributedPattern& pattern) {
  const Offset size = pattern.layout.global_size() + comm.sum(pattern.local.nonzeros());
  comm.agree([&] {
    if (size <= analysis_limit) return;
    throw bad_input(
        "too large for the direct solver: its rows and nonzeros add up to {}, and the ordering "
        "takes at most {}\n  use an iterative method",
        size, analysis_limit);
  });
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

}  // namespace

Analysis analyse(const Communicator& comm, const DistributedPattern& pattern,
                 int /*flops_per_multiplication*/) {
  const CompressedGraph whole = gather_graph(comm, pattern);
  Analysis analysis;
  comm.agree([&] {
    const EliminationTree tree = elimination_tree(whole.graph, minimum_degree(whole.graph));
    analysis = form_fronts(tree, whole.vertex_of_row);
    analysis.ordering = "amd";
    assign_ranks(analysis.fronts, comm.size());
  });
  share_analysis(comm, analysis);
  return analysis;
}

}  // namespace echelon
