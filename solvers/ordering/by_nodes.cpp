#include "solvers/ordering/by_nodes.hpp"

#include "comm/halo_plan.hpp"
#include "solvers/sparse/assemble.hpp"

namespace echelon {
namespace {

Weights node_graph(const Communicator& comm, const Weights& weights, int unknowns) {
  std::vector<Entry<double>> ties;
  comm.agree([&] {
    weights.row_layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
      GlobalIndex before = -1;
      for (const LocalIndex column : weights.local.columns_of(row)) {
        const GlobalIndex node = weights.global_column(column) / unknowns;
        if (std::exchange(before, node) != node) ties.push_back({global_row / unknowns, node, 1});
      }
    });
  });
  Assembler<double> assembler(comm, weights.rows() / unknowns, weights.rows() / unknowns);
  assembler.add(std::move(ties));
  return assembler.finish();
}

}  // namespace

Renumbering ordering_by_nodes(const Communicator& comm, const Weights& weights, int unknowns,
                              const std::function<Renumbering(const Weights&)>& order) {
  if (unknowns == 1) return order(weights);
  const Renumbering nodes = order(node_graph(comm, weights, unknowns));

  // The nodes' layout is contiguous, so ascending nodes are grouped by owner.
  const Layout& layout = weights.row_layout;
  Renumbering rows = Renumbering::identity(layout);
  for (GlobalIndex& number : rows.numbers) number /= unknowns;
  if (comm.size() == 1) {
    // A process without MPI cannot send to itself.
    for (GlobalIndex& number : rows.numbers) number = nodes.numbers[number];
  } else {
    rows.numbers =
        fetch_ghosts(comm, plan_halo(comm, nodes.from, rows.numbers), nodes.numbers.data());
  }
  layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
    rows.numbers[row] = rows.numbers[row] * unknowns + global_row % unknowns;
  });
  std::vector<Layout::Share> shares(nodes.to.shares().begin(), nodes.to.shares().end());
  for (Layout::Share& share : shares) {
    share.begin = share.begin * unknowns / layout.sum_block() * layout.sum_block();
  }
  rows.to = Layout(layout.global_size(), shares, comm.rank());
  return rows;
}

}  // namespace echelon
