#include "solvers/preconditioners/multigrid/node_coarsening.hpp"

#include "solvers/preconditioners/multigrid/block_products.hpp"
#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/tentative.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// The fraction of the largest block around it from which a block is a strong coupling.
constexpr double node_threshold = 0.12;

}  // namespace

std::optional<Coarsening> coarsen_nodes(const Communicator& comm, const Matrix& a,
                                        const Couplings& couplings, const Unknowns& unknowns,
                                        Smoothing smoothing, Prospects prospects) {
  const int width = unknowns.modes.columns;
  const Layout nodes = node_layout(comm, a.row_layout, unknowns.block_size);
  const BlockMatrix blocks = in_blocks(comm, a, nodes, nodes);
  // In an aggregate, a fixed or penalised row would hold the coarse unknowns fast.
  std::vector<double> is_loose(a.local.rows());
  for (LocalIndex i = 0; i < a.local.rows(); ++i) {
    is_loose[i] = prospects.is_finest && couplings.dominated[i] != 0 ? 0 : 1;
  }
  const Aggregates aggregates =
      aggregate_nodes(comm, blocks, a.row_layout, is_loose, node_threshold);
  check_progress(a, aggregates, width, prospects.is_finest);
  if (aggregates.count == 0) return std::nullopt;

  Tentative tentative = fit_modes(comm, aggregates, unknowns.modes, prospects.least_rows);
  const Layout coarse = tentative.modes.layout;
  BlockMatrix plain = in_blocks(
      comm, tentative.prolongator, nodes,
      coarse_layout(comm, aggregates.count, aggregates.first, prospects.least_rows / width));
  tentative.prolongator = {};

  Coarsening next;
  next.unknowns = {width, std::move(tentative.modes)};
  const Offset nonzeros = comm.sum(a.local.nonzeros());
  const auto complete_with = [&](BlockMatrix p) {
    next.prolongator = in_entries(comm, p, a.row_layout, coarse);
    if (spreads_too_far(comm, a, next.prolongator, width * nonzeros)) return false;
    const std::optional<BlockMatrix> product =
        block_galerkin_product(comm, blocks, p, most_coarse_nonzeros(nonzeros));
    if (!product) return false;
    next.matrix = in_entries(comm, *product, coarse, coarse);
    if (prospects.expects_updates)
      next.prolongator_blocks = std::make_shared<BlockMatrix>(std::move(p));
    return true;
  };
  if (smoothing.damping > 0) {
    std::vector<double> weights = on_nodes(comm, a.row_layout, couplings.inverse.data(), nodes);
    for (double& weight : weights) weight *= smoothing.damping;
    next.smoothed = complete_with(smooth_blocks(comm, blocks, weights, plain)) &&
                    (!smoothing.needs_dominance || is_nearly_dominant(comm, next.matrix));
  }
  if (!next.smoothed && !complete_with(std::move(plain))) throw too_dense(nonzeros);
  next.restrictor = transposed(comm, next.prolongator, false);
  clear_cancelled_rows(comm, couplings, next);
  return next;
}

void refill_coarse_nodes(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                         Coarsening& next) {
  const BlockMatrix& p = *next.prolongator_blocks;
  const Layout& nodes = p.graph.row_layout;
  const Layout coarse = next.matrix.row_layout;
  next.matrix = {};
  const BlockMatrix product = block_galerkin_product(comm, in_blocks(comm, a, nodes, nodes), p,
                                                     std::numeric_limits<Offset>::max())
                                  .value_or(BlockMatrix{});
  next.matrix = in_entries(comm, product, coarse, coarse);
  clear_cancelled_rows(comm, couplings, next);
}

}  // namespace echelon::multigrid
