#include "comm/halo_plan.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/triangle.hpp"

namespace echelon {

// As LU factors: I + L D^-1, and D + U.
template <class T>
std::unique_ptr<Operator<T>> make_sgs(const FactorTask<T>& task) {
  const Communicator& comm = task.device.comm();
  HostMatrix<T> lower = triangle_of(task.matrix, Triangle::lower);
  const HostArray<T> own = diagonal_of(lower);
  const auto diagonal = with_ghosts(comm, plan_halo(comm, lower.column_layout, lower.ghosts),
                                    std::vector<T>(own.begin(), own.end()));
  for (Offset k = 0; k < lower.local.nonzeros(); ++k) {
    lower.local.values[k] = lower.local.values[k] / diagonal[lower.local.columns[k]];
  }
  return solve_with_lu(task, std::move(lower), triangle_of(task.matrix, Triangle::upper));
}

#define INSTANTIATE(T) template std::unique_ptr<Operator<T>> make_sgs(const FactorTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
