#include "engine/placement/placement.hpp"

#include "engine/placement/scaling_advice.hpp"
#include "engine/settings/names.hpp"
#include "solvers/distributed/wavefront.hpp"
#include "solvers/ordering/by_nodes.hpp"
#include "solvers/ordering/coloured_blocks.hpp"
#include "solvers/ordering/graph_partition.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/reach.hpp"
#include "solvers/structure/nodes.hpp"

namespace echelon {
namespace {

// With fewer triangular solves, moving the matrix takes longer than the wavefront saves.
constexpr double solves_that_repay_a_move = 16;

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
  return Reach(comm, matrix).share_beyond(far) > most_far_entries;
}

// Whether the work is mostly triangular solves that run through the ranks in the matrix's order.
bool sweeps_dominate(const Workload& workload, const std::optional<Strategy>& strategy) {
  double solves = static_cast<double>(workload.usage.repeats) * workload.usage.columns;
  if (strategy) {
    const SolverOptions& first = strategy->rungs.front();
    const PreconditionerOptions& m = first.preconditioner;
    if (!is_factorisation(m.kind) || has_fill(m.kind) || m.scope != Scope::global ||
        m.ordering != Ordering::natural || m.matching) {
      return false;
    }
    solves *= 2 * static_cast<double>(first.max_iterations);
  }
  return (strategy || workload.side) && solves >= solves_that_repay_a_move;
}

// The case's keys hold for all its steps, so one that cannot follow them says so and goes on.
Distribution wanted_distribution(const EngineContext& context, const Workload& workload,
                                 bool square) {
  Distribution wanted{context.options.partition, context.options.reorder};
  if (wanted.reorder == Reorder::automatic) wanted.reorder = Reorder::none;
  if (may_renumber(workload.computation, square)) return wanted;
  const std::string_view why =
      square ? "a triangular solve must keep the order of its rows" : "the matrix is not square";
  if (std::exchange(wanted.reorder, Reorder::none) != Reorder::none) {
    context.log.note(fmt::format("`reorder: {}` is not applied, since {}",
                                 name_in(reorder_names, context.options.reorder), why));
  }
  if (wanted.partition == Partition::graph ||
      (!square && wanted.partition == Partition::wavefront)) {
    context.log.note(fmt::format("`partition: {}` is not applied, since {}",
                                 name_in(partition_names, wanted.partition), why));
    wanted.partition = Partition::automatic;
  }
  return wanted;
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

// Otherwise the preconditioner has its blocks to itself. The strategy refers to the reduction and
// the guidance in their present order.
bool can_be_in_blocks(const Strategy& strategy, const Guidance& guidance) {
  return may_order_system(strategy.rungs.front().preconditioner) && !strategy.reduced &&
         !guidance.near_nullspace && !guidance.fields && !guidance.complement;
}

template <class T>
void put_in_blocks(const EngineContext& context, const Distribution& wanted, Strategy& strategy,
                   MatrixPointer<T>& matrix, std::optional<Renumbering>& all) {
  if (wanted.partition == Partition::wavefront) {
    context.log.note("`partition: wavefront` is not applied, since the rows are in blocks");
  }
  Renumbering order = block_ordering(context.comm, *matrix).renumbering;
  matrix = shared(renumbered(context.comm, *matrix, order, order));
  all = all ? compose(context.comm, *all, order) : std::move(order);
  strategy.quotes = {};
  take_system_as_ordered(strategy);
}

// The wavefront's layout, if it is wanted and the matrix has one.
template <class T>
std::optional<Layout> bands_for(const EngineContext& context, Partition wanted, bool sweeps,
                                const HostMatrix<T>& a) {
  const bool asked = wanted == Partition::wavefront;
  // A GPU would pay for a launch and a message in every band.
  const bool may_gain = sweeps && context.device.info().backend == "cpu";
  if (context.comm.size() == 1 || !(asked || (wanted == Partition::automatic && may_gain))) {
    return std::nullopt;
  }
  std::optional<Layout> bands = wavefront_layout(context.comm, a.row_layout, a.local, a.ghosts);
  if (asked && !bands) {
    context.log.note(
        "`partition: wavefront` is not applied, since the matrix has too few or too narrow bands "
        "for these ranks");
  }
  if (asked || !bands) return bands;
  if (pipelines_well(context.comm, a.row_layout, a.local, a.ghosts)) return std::nullopt;
  context.log.note("auto chose the wavefront partition: the work is mostly triangular solves");
  return bands;
}

// A matrix that was at home. `old` may be an earlier one of its pattern, to be written over.
template <class T>
MatrixPointer<T> moved(const Communicator& comm, const Placement& placement,
                       MatrixPointer<T> matrix, MatrixPointer<T> old = nullptr) {
  if (!matrix || !placement.moves()) return matrix;
  if (const auto& numbers = placement.renumbering) {
    old.reset();
    return shared(renumbered(comm, *matrix, *numbers, *numbers));
  }
  if (!old) return shared(redistribute(comm, *matrix, placement.work));
  redistribute_values(comm, *matrix, *std::const_pointer_cast<HostMatrix<T>>(old));
  return old;
}

}  // namespace

template <class T>
void Placement::follow(const Communicator& comm, PlacedMatrices<T> fresh,
                       PlacedMatrices<T>& placed) const {
  placed.system = moved(comm, *this, std::move(fresh.system), std::move(placed.system));
  placed.unrounded = moved(comm, *this, std::move(fresh.unrounded), std::move(placed.unrounded));
  placed.for_preconditioner = moved(comm, *this, std::move(fresh.for_preconditioner));
}

void Placement::follow(const Communicator& comm, const Guidance& fresh) const {
  const Guidance placed = renumbering ? fresh.renumbered(comm, *renumbering) : fresh;
  *guidance.complement = std::move(*placed.complement);
}

Error Placement::in_input_order(const Communicator& comm, const Error& error) const {
  if (!shuffle || error.code() != ExitCode::numerical) return error;
  Error common = comm.share(error);
  const std::optional<GlobalIndex> row = common.row();
  return row ? common.in_row(shuffle->origin_of(comm, *row)) : common;
}

void Placement::explain_rows_in_notes(Log& log, int named_before) const {
  if (shuffle && log.rows_named() > named_before) {
    log.note("the notes above count rows in the renumbered matrix, not in the input");
  }
}

template <class T>
std::optional<Strategy> place(const EngineContext& context, const Workload& workload,
                              PlacedMatrices<T>& matrices, Placement& placement) {
  MatrixPointer<T>& matrix = matrices.system;
  const Communicator& comm = context.comm;
  Distribution& chosen = placement.distribution;
  chosen = wanted_distribution(context, workload, matrix->square());
  chosen.halo_as_read = halo_size(comm, matrix->column_layout, matrix->ghosts);
  placement.home = matrix->row_layout;
  MatrixPointer<T>& other = matrices.for_preconditioner;
  std::optional<Renumbering> renumbering;
  std::optional<Strategy> strategy;
  const auto renumber_and_choose = [&] {
    strategy.reset();
    renumbering = renumber(context, workload, chosen, matrix);
    if (other && renumbering) other = shared(renumbered(comm, *other, *renumbering, *renumbering));
    placement.guidance =
        renumbering ? workload.guidance.renumbered(comm, *renumbering) : workload.guidance;
    if (workload.computation.operation != Operation::solve) return;
    SolverOptions options = workload.computation.solver;
    options.preconditioner = placement.guidance.lent_to(options.preconditioner);
    strategy = choose_strategy(comm, *matrix, options, workload.usage.columns, other.get());
  };
  renumber_and_choose();
  if (context.options.reorder == Reorder::automatic && !renumbering && strategy &&
      wants_cells(comm, *strategy, *matrix)) {
    context.log.note("auto chose `reorder: cells`: many entries lie far from the diagonal");
    chosen.reorder = Reorder::cells;
    renumber_and_choose();
  }
  const bool in_blocks = strategy && !other && can_be_in_blocks(*strategy, placement.guidance);
  if (in_blocks) put_in_blocks(context, chosen, *strategy, matrix, renumbering);

  const bool sweeps = sweeps_dominate(workload, strategy);
  std::optional<Layout> layout;
  if (!in_blocks) layout = bands_for(context, chosen.partition, sweeps, *matrix);
  if (chosen.partition != Partition::graph) {
    chosen.partition = layout ? Partition::wavefront : Partition::rows;
  }
  if (renumbering && !in_blocks && chosen.partition == Partition::rows) {
    layout = balanced_layout(comm, matrix->rows(), matrix->local.pointers);
  }
  if (layout && *layout != matrix->row_layout) {
    matrix = shared(redistribute(comm, *matrix, *layout));
  }

  placement.work = matrix->row_layout;
  if (renumbering) {
    renumbering->to = placement.work;
    placement.shuffle.emplace(comm, *renumbering);
  }
  if (other && other->row_layout != placement.work) {
    other = shared(redistribute(comm, *other, placement.work));
  }
  placement.renumbering = std::move(renumbering);
  matrices.unrounded = moved(comm, placement, std::move(matrices.unrounded));
  if (!workload.usage.expects_updates) placement.renumbering.reset();
  chosen.halo = halo_size(comm, matrix->column_layout, matrix->ghosts);
  if (may_renumber(workload.computation, matrix->square()) && !in_blocks)
    advise_on_halo(context, chosen, matrix->rows());
  if (strategy && sweeps) advise_on_sweeps(context, *matrix);
  return strategy;
}

#define INSTANTIATE(T)                                                                        \
  template void Placement::follow(const Communicator&, PlacedMatrices<T>, PlacedMatrices<T>&) \
      const;                                                                                  \
  template std::optional<Strategy> place(const EngineContext&, const Workload&,               \
                                         PlacedMatrices<T>&, Placement&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
