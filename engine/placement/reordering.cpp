#include "engine/placement/reordering.hpp"

#include "solvers/ordering/by_nodes.hpp"
#include "solvers/ordering/coloured_blocks.hpp"
#include "solvers/ordering/graph_partition.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/reach.hpp"
#include "solvers/structure/nodes.hpp"

namespace echelon {
namespace {

// A smaller matrix does not repay `reorder: auto`, in the cache or on the network.
constexpr GlobalIndex fewest_reordered_rows = 250'000;
// An order is poor when this share of the entries lie further from the diagonal than a rank's rows
// might reach: an eighth of the matrix, or this many.
constexpr double most_far_entries = 0.2;
constexpr GlobalIndex far_distance = GlobalIndex{1} << 17U;

// Incomplete factors keep the order that they are given or make their own, as a direct one does.
template <class T>
bool wants_cells(const Communicator& comm, const Strategy& strategy, const HostMatrix<T>& matrix) {
  const SolverOptions& first = strategy.rungs.front();
  const PreconditionerKind kind = first.preconditioner.kind;
  if (matrix.rows() < fewest_reordered_rows || is_factorisation(kind) ||
      kind == PreconditionerKind::direct) {
    return false;
  }
  const GlobalIndex far = std::min(far_distance, matrix.rows() / 8);
  // Nodes that lack some unknowns would be parted.
  return Reach(comm, matrix).share_beyond(far) > most_far_entries &&
         (kind != PreconditionerKind::amg || !find_nodes(comm, matrix).completion);
}

// Multigrid needs a node's unknowns to stay together. It refuses a count that does not fit.
template <class T>
Nodes nodes_to_keep(const Communicator& comm, const PreconditionerOptions& options,
                    const HostMatrix<T>& matrix) {
  const std::optional<int> given = options.multigrid.block_size;
  if (!given &&
      (options.kind == PreconditionerKind::amg || options.kind == PreconditionerKind::automatic)) {
    const Nodes found = find_nodes(comm, matrix);
    return found.completion ? Nodes{matrix.rows()} : found;
  }
  return {matrix.rows(), given && matrix.rows() % *given == 0 ? *given : 1};
}

template <class T>
std::optional<Renumbering> renumber(const EngineContext& context, const Workload& workload,
                                    const Distribution& wanted, MatrixPointer<T>& matrix) {
  if (wanted.reorder == Reorder::none && wanted.partition != Partition::graph) return std::nullopt;
  const PreconditionerOptions options =
      workload.guidance.lent_to(workload.computation.solver.preconditioner);
  const Nodes nodes = nodes_to_keep(context.comm, options, *matrix);
  const bool may_split = workload.computation.operation == Operation::solve && nodes.unknowns == 1;
  const MatrixPointer<T> unmoved = may_split ? matrix : nullptr;
  std::optional<Renumbering> all;
  const auto adopt = [&](Renumbering next) {
    matrix = shared(renumbered(context.comm, *matrix, next, next));
    all = all ? compose(context.comm, *all, next) : std::move(next);
  };
  const auto apply = [&](const std::function<Renumbering(const Weights&)>& order) {
    if constexpr (std::is_same_v<T, double>) {
      if (nodes.unknowns == 1) return adopt(order(*matrix));
    }
    adopt(ordering_by_nodes(context.comm, weights_of(*matrix), nodes.unknowns, order));
  };
  if (!nodes.is_interleaved()) {
    Renumbering interleaving = Renumbering::identity(matrix->row_layout);
    for (GlobalIndex& row : interleaving.numbers) row = nodes.interleaved_row(row);
    adopt(std::move(interleaving));
  }
  if (wanted.reorder == Reorder::rcm) {
    apply([&](const Weights& graph) {
      return cuthill_mckee_ordering(context.comm, graph, context.log);
    });
  }
  if (wanted.reorder == Reorder::cells) {
    apply([&](const Weights& graph) { return locality_ordering(context.comm, graph); });
  }
  if (wanted.partition == Partition::graph) {
    apply([&](const Weights& graph) { return graph_partition(context.comm, graph); });
  }
  if (unmoved && all && keep_first_nodes_together(context.comm, options, *unmoved, *all)) {
    matrix = shared(renumbered(context.comm, *unmoved, *all, *all));
  }
  return all;
}

// A strategy refers to a reduction and to guidance in the order that it was chosen in.
bool holds_in_any_order(const Strategy& strategy, const Guidance& guidance) {
  return !strategy.reduced && !guidance.near_nullspace && !guidance.fields && !guidance.complement;
}

// Otherwise the preconditioner has its blocks to itself, which also spares a caller's own method
// from shuffling its vectors on the host.
template <class T>
bool can_be_in_blocks(const Communicator& comm, const Strategy& strategy, const Guidance& guidance,
                      const HostMatrix<T>& matrix) {
  if (!may_order_system(strategy.rungs.front().preconditioner) ||
      strategy.asked.preconditioner_only || !holds_in_any_order(strategy, guidance))
    return false;
  // Blocks part nodes, and for later values `auto` may choose multigrid.
  const PreconditionerOptions& asked = strategy.asked.preconditioner;
  return asked.kind != PreconditionerKind::automatic ||
         nodes_to_keep(comm, asked, matrix).unknowns == 1;
}

}  // namespace

template <class T>
Reordered reorder(const EngineContext& context, const Workload& workload,
                  PlacedMatrices<T>& matrices, Placement& placement) {
  const Communicator& comm = context.comm;
  MatrixPointer<T>& matrix = matrices.system;
  MatrixPointer<T>& other = matrices.for_preconditioner;
  Distribution& chosen = placement.distribution;
  std::optional<Renumbering> all;
  const auto renumber_all = [&] {
    all = renumber(context, workload, chosen, matrix);
    if (other && all) other = shared(renumbered(comm, *other, *all, *all));
    placement.guidance = all ? workload.guidance.renumbered(comm, *all) : workload.guidance;
  };
  const auto choose = [&] {
    SolverOptions options = workload.computation.solver;
    options.preconditioner = placement.guidance.lent_to(options.preconditioner);
    return choose_strategy(comm, *matrix, options, workload.usage.columns, other.get());
  };
  renumber_all();
  if (workload.computation.operation != Operation::solve) return {std::move(all)};

  Strategy strategy = choose();
  if (context.options.reorder == Reorder::automatic && !all &&
      wants_cells(comm, strategy, *matrix)) {
    context.log.note("auto chose `reorder: cells`: many entries lie far from the diagonal");
    chosen.reorder = Reorder::cells;
    const bool holds = holds_in_any_order(strategy, placement.guidance);
    strategy.quotes = {};
    std::get<ReductionPointer<T>>(strategy.reduction).reset();
    renumber_all();
    if (!holds) strategy = choose();
  }
  if (other || !can_be_in_blocks(comm, strategy, placement.guidance, *matrix)) {
    return {std::move(all), std::move(strategy)};
  }

  if (chosen.partition == Partition::wavefront) {
    context.log.note("`partition: wavefront` is not applied, since the rows are in blocks");
  }
  Renumbering order = block_ordering(comm, *matrix).renumbering;
  matrix = shared(renumbered(comm, *matrix, order, order));
  strategy.quotes = {};
  take_system_as_ordered(strategy);
  return {all ? compose(comm, *all, order) : std::move(order), std::move(strategy), true};
}

#define INSTANTIATE(T) \
  template Reordered reorder(const EngineContext&, const Workload&, PlacedMatrices<T>&, Placement&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
