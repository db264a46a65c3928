#include "base/threads.hpp"
#include "comm/halo_plan.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/triangle.hpp"

namespace echelon {
namespace {

// As LU factors: I + L D^-1, and D + U.
template <class T>
LuFactors<T> sgs_factors(const PreconditionerTask<T>& task) {
  const Communicator& comm = task.device.comm();
  HostMatrix<T> lower = triangle_of(task.matrix, Triangle::lower);
  const HostArray<T> own = diagonal_of(lower);
  const auto diagonal = with_ghosts(comm, plan_halo(comm, lower.column_layout, lower.ghosts),
                                    std::vector<T>(own.begin(), own.end()));
  for_each_index(lower.local.nonzeros(), [&](Offset k) {
    lower.local.values[k] = lower.local.values[k] / diagonal[lower.local.columns[k]];
  });
  return {std::move(lower), triangle_of(task.matrix, Triangle::upper)};
}

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_sgs(const PreconditionerTask<T>& task) {
  return solve_with_lu<T>(task, sgs_factors(task), sgs_factors<T>);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_sgs(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
