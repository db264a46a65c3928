#include "app/run/placement.hpp"

#include "app/run/scaling_advice.hpp"
#include "options/settings/names.hpp"
#include "solvers/distributed/wavefront.hpp"
#include "solvers/ordering/by_nodes.hpp"
#include "solvers/ordering/graph_partition.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/sparse/assemble.hpp"

namespace echelon {
namespace {

// With fewer triangular solves, moving the matrix takes longer than the wavefront saves.
constexpr double solves_that_repay_a_move = 16;

// Whether the step is mostly triangular solves that run through the ranks in the matrix's order.
bool sweeps_dominate(const Workload& workload, const std::optional<Strategy>& strategy) {
  double solves = static_cast<double>(workload.step.repeat) * workload.columns;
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
Distribution wanted_distribution(const RunContext& run, const Workload& workload, bool square) {
  Distribution wanted{run.settings.partition, run.settings.reorder};
  if (may_renumber(workload.step, square)) return wanted;
  const std::string_view why =
      square ? "a triangular solve must keep the order of its rows" : "the matrix is not square";
  if (std::exchange(wanted.reorder, Reorder::none) != Reorder::none) {
    run.log.note(fmt::format("`reorder: {}` is not applied, since {}",
                             name_in(reorder_names, run.settings.reorder), why));
  }
  if (wanted.partition == Partition::graph ||
      (!square && wanted.partition == Partition::wavefront)) {
    run.log.note(fmt::format("`partition: {}` is not applied, since {}",
                             name_in(partition_names, wanted.partition), why));
    wanted.partition = Partition::automatic;
  }
  return wanted;
}

// Multigrid needs a node's unknowns to stay together. It refuses a count that does not fit.
template <class T>
std::optional<Renumbering> renumber(const RunContext& run, const Step& step,
                                    const Distribution& wanted, MatrixPointer<T>& matrix) {
  const int block_size = step.solver.preconditioner.multigrid.block_size;
  const int unknowns = matrix->rows() % block_size == 0 ? block_size : 1;
  std::optional<Renumbering> all;
  const auto apply = [&](const std::function<Renumbering(const Weights&)>& order) {
    Renumbering next = ordering_by_nodes(run.comm, weights_of(*matrix), unknowns, order);
    matrix = shared(renumbered(run.comm, *matrix, next, next));
    all = all ? compose(run.comm, *all, next) : std::move(next);
  };
  if (wanted.reorder == Reorder::rcm) {
    apply([&](const Weights& graph) { return cuthill_mckee_ordering(run.comm, graph, run.log); });
  }
  if (wanted.partition == Partition::graph) {
    apply([&](const Weights& graph) { return graph_partition(run.comm, graph); });
  }
  return all;
}

std::shared_ptr<const HostVectors<double>> renumbered_modes(const Communicator& comm,
                                                            const HostVectors<double>& modes,
                                                            const Renumbering& renumbering) {
  check_near_nullspace_fits(renumbering.from.global_size(), modes.layout.global_size(),
                            modes.columns);
  return std::make_shared<const HostVectors<double>>(
      VectorShuffle(comm, renumbering).forward(comm, redistribute(comm, modes, renumbering.from)));
}

// The wavefront's layout, if it is wanted and the matrix has one.
template <class T>
std::optional<Layout> bands_for(const RunContext& run, Partition wanted, bool sweeps,
                                const HostMatrix<T>& a) {
  const bool asked = wanted == Partition::wavefront;
  // A GPU would pay for a launch and a message in every band.
  const bool may_gain = sweeps && run.device.info().backend == "cpu";
  if (run.comm.size() == 1 || !(asked || (wanted == Partition::automatic && may_gain))) {
    return std::nullopt;
  }
  std::optional<Layout> bands = wavefront_layout(run.comm, a.row_layout, a.local, a.ghosts);
  if (asked && !bands) {
    run.log.note(
        "`partition: wavefront` is not applied, since the matrix has too few or too narrow bands "
        "for these ranks");
  }
  if (asked || !bands) return bands;
  if (pipelines_well(run.comm, a.row_layout, a.local, a.ghosts)) return std::nullopt;
  run.log.note("auto chose the wavefront partition: the work is mostly triangular solves");
  return bands;
}

}  // namespace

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
std::optional<Strategy> place(const RunContext& run, const Workload& workload,
                              MatrixPointer<T>& matrix, MatrixPointer<Wide<T>>& unrounded,
                              Placement& placement) {
  const Communicator& comm = run.comm;
  Distribution& chosen = placement.distribution;
  chosen = wanted_distribution(run, workload, matrix->square());
  chosen.halo_as_read = halo_size(comm, matrix->column_layout, matrix->ghosts);
  placement.home = matrix->row_layout;
  std::optional<Renumbering> renumbering = renumber(run, workload.step, chosen, matrix);
  placement.near_nullspace = workload.near_nullspace;
  if (renumbering && workload.near_nullspace) {
    placement.near_nullspace = renumbered_modes(comm, *workload.near_nullspace, *renumbering);
  }
  std::optional<Strategy> strategy;
  if (workload.step.operation == Operation::solve) {
    SolverOptions options = workload.step.solver;
    options.preconditioner.multigrid.near_nullspace = placement.near_nullspace.get();
    strategy = choose_strategy(comm, *matrix, options, workload.columns);
  }

  const bool sweeps = sweeps_dominate(workload, strategy);
  std::optional<Layout> layout = bands_for(run, chosen.partition, sweeps, *matrix);
  if (chosen.partition != Partition::graph) {
    chosen.partition = layout ? Partition::wavefront : Partition::rows;
  }
  if (renumbering && chosen.partition == Partition::rows) {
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
  if (unrounded && placement.moves()) {
    unrounded = shared(renumbering ? renumbered(comm, *unrounded, *renumbering, *renumbering)
                                   : redistribute(comm, *unrounded, placement.work));
  }
  chosen.halo = halo_size(comm, matrix->column_layout, matrix->ghosts);
  if (may_renumber(workload.step, matrix->square())) advise_on_halo(run, chosen, matrix->rows());
  if (strategy && sweeps) advise_on_sweeps(run, *matrix);
  return strategy;
}

#define INSTANTIATE(T)                                                                          \
  template std::optional<Strategy> place(const RunContext&, const Workload&, MatrixPointer<T>&, \
                                         MatrixPointer<Wide<T>>&, Placement&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
