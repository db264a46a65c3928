#include "engine/placement/placement.hpp"

#include "engine/placement/reordering.hpp"
#include "engine/placement/scaling_advice.hpp"
#include "engine/settings/names.hpp"
#include "solvers/distributed/wavefront.hpp"
#include "solvers/sparse/assemble.hpp"

namespace echelon {
namespace {

// With fewer triangular solves, moving the matrix takes longer than the wavefront saves.
constexpr double solves_that_repay_a_move = 16;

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

// A renumbering gives ranks equal numbers of rows, which is usually close enough.
bool is_uneven(const Communicator& comm, const Pattern& rows) {
  constexpr double most_imbalance = 1.05;
  const auto work = static_cast<double>(row_weight(rows.rows(), rows.nonzeros()));
  return comm.max(work) * comm.size() > most_imbalance * comm.sum(work);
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
  auto [renumbering, strategy, in_blocks] = reorder(context, workload, matrices, placement);

  const bool sweeps = sweeps_dominate(workload, strategy);
  std::optional<Layout> layout;
  if (!in_blocks) layout = bands_for(context, chosen.partition, sweeps, *matrix);
  if (chosen.partition != Partition::graph) {
    chosen.partition = layout ? Partition::wavefront : Partition::rows;
  }
  if (renumbering && !in_blocks && chosen.partition == Partition::rows &&
      is_uneven(comm, matrix->local)) {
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
  return std::move(strategy);
}

#define INSTANTIATE(T)                                                                        \
  template void Placement::follow(const Communicator&, PlacedMatrices<T>, PlacedMatrices<T>&) \
      const;                                                                                  \
  template std::optional<Strategy> place(const EngineContext&, const Workload&,               \
                                         PlacedMatrices<T>&, Placement&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
