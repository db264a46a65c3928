#include "engine/placement/scaling_advice.hpp"

#include <algorithm>
#include <cmath>

#include "base/phrases.hpp"
#include "solvers/distributed/sweep_model.hpp"
#include "solvers/distributed/triangular_solve.hpp"

namespace echelon {
namespace {

// Smaller shares take too little time for advice to be worth reading.
constexpr double fewest_rows_for_advice = 10'000;
constexpr double large_halo_fraction = 0.25;
// Blocks take longer to set up, and along a flow they can double the iterations.
constexpr int loss_that_blocks_repay = 4;

}  // namespace

HaloSize halo_size(const Communicator& comm, const Layout& columns,
                   std::span<const GlobalIndex> ghosts) {
  std::int64_t neighbours = 0;
  for (auto ghost = ghosts.begin(); ghost != ghosts.end(); ++neighbours) {
    const int owner = columns.owner(*ghost);
    ghost = std::partition_point(ghost, ghosts.end(),
                                 [&](GlobalIndex index) { return columns.owner(index) == owner; });
  }
  return {comm.sum(std::ssize(ghosts)), comm.sum(neighbours), comm.max(neighbours)};
}

void advise_on_halo(const EngineContext& context, const Distribution& distribution,
                    GlobalIndex rows) {
  const double own = static_cast<double>(rows) / context.comm.size();
  const double halo = static_cast<double>(distribution.halo_as_read.entries) / context.comm.size();
  const double faces_of_a_cube = 6 * std::cbrt(own * own);
  if (own < fewest_rows_for_advice || halo < large_halo_fraction * own ||
      halo < 2 * faces_of_a_cube || distribution.partition == Partition::graph ||
      distribution.reorder != Reorder::none) {
    return;
  }
  context.log.note(fmt::format(
      "the halo is large: for each product a rank receives {} entries, {:.0f}% of what it owns. If "
      "the matrix comes from a mesh, try `reorder: cells`",
      grouped(std::llround(halo)), 100 * halo / own));
}

template <class T>
void advise_on_sweeps(const EngineContext& context, const HostMatrix<T>& matrix) {
  const int ranks = context.comm.size();
  if (ranks <= loss_that_blocks_repay || context.device.info().backend != "cpu" ||
      static_cast<double>(matrix.rows()) < loss_that_blocks_repay * fewest_rows_for_advice) {
    return;
  }
  HostMatrix<T> lower;
  context.comm.agree([&] { lower = triangle_of(matrix, Triangle::lower); });
  const double speed_up =
      model_sweep(context.comm, lower.local, schedule_for(context.device, lower, Triangle::lower))
          .speed_up();
  if (speed_up * loss_that_blocks_repay >= ranks) return;
  context.log.note(fmt::format(
      "by a model of their schedule, the preconditioner's triangular solves run only {:.1f} times "
      "as fast on these {} ranks as on one. Try `ordering: blocks` in `solver.preconditioner`, "
      "or `amg` for a positive definite matrix",
      speed_up, ranks));
}

#define INSTANTIATE(T) template void advise_on_sweeps(const EngineContext&, const HostMatrix<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
