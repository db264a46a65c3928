#include "solvers/preconditioners/multigrid/node_coarsening.hpp"

#include "solvers/preconditioners/multigrid/galerkin.hpp"
#include "solvers/preconditioners/multigrid/tentative.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// Blocks' norms differ more than a stencil's entries do without meaning anisotropy.
constexpr double node_threshold = 0.05;

// (I - damping D^-1 A) T.
Matrix smooth_modes(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                    const Matrix& tentative, double damping) {
  const RowsWithGhosts t(comm, tentative, a.ghosts);
  Matrix smoothed;
  comm.agree([&] {
    RowSum sum(t.column_count());
    RowWriter writer(a.row_layout, tentative.column_layout, t.ghosts(), a.local.nonzeros());
    for (LocalIndex i = 0; i < a.local.rows(); ++i) {
      const SparseRow row = row_of(a.local, i);
      const double weight = -damping * couplings.inverse[i];
      sum.add(1, t[i]);
      for (LocalIndex k = 0; k < row.length; ++k)
        sum.add(weight * row.values[k], t[row.columns[k]]);
      writer.add_row(sum);
    }
    smoothed = writer.finish();
  });
  return smoothed;
}

}  // namespace

std::optional<Coarsening> coarsen_nodes(const Communicator& comm, const Matrix& a,
                                        const Couplings& couplings, const Unknowns& unknowns,
                                        Smoothing smoothing, bool is_finest, bool expects_updates) {
  const int width = unknowns.modes.columns;
  const Aggregates aggregates = aggregate_nodes(comm, a, unknowns.block_size, node_threshold);
  check_progress(a, aggregates, width, is_finest);
  if (aggregates.count == 0) return std::nullopt;

  Coarsening next;
  const Offset nonzeros = comm.sum(a.local.nonzeros());
  const auto complete_with = [&](Matrix p) {
    if (spreads_too_far(comm, a, p, width * nonzeros)) return false;
    next.prolongator = std::move(p);
    next.restrictor = transposed(comm, next.prolongator, false);
    std::optional<Matrix> product =
        galerkin_product(comm, next.restrictor, a, next.prolongator, most_coarse_nonzeros(nonzeros),
                         expects_updates ? &next.reached : nullptr);
    if (product) next.matrix = std::move(*product);
    return product.has_value();
  };
  Tentative tentative = fit_modes(comm, aggregates, unknowns.modes);
  next.unknowns = {width, std::move(tentative.modes)};
  if (const double damping = smoothing.damping; damping > 0) {
    next.smoothed =
        complete_with(smooth_modes(comm, a, couplings, tentative.prolongator, damping)) &&
        (!smoothing.needs_dominance || is_nearly_dominant(comm, next.matrix));
  }
  if (!next.smoothed && !complete_with(std::move(tentative.prolongator))) throw too_dense(nonzeros);
  clear_cancelled_rows(comm, couplings, next);
  return next;
}

}  // namespace echelon::multigrid
