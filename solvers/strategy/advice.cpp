#include "solvers/strategy/advice.hpp"

#include "solvers/strategy/rungs.hpp"
#include "solvers/structure/reduction.hpp"

namespace echelon {
namespace {

std::string suitable_settings(const Traits& traits, const SolverOptions& failed) {
  const PreconditionerKind tried = failed.preconditioner.kind;
  const PreconditionerKind best = specialist_for(traits);
  if (best != PreconditionerKind::none && best != tried) {
    return fmt::format("`preconditioner: {}`", name_in(preconditioner_names, best));
  }
  if (best == tried && traits.family == Family::structure && !traits.has_modes) {
    return "`preconditioner: {type: amg, coordinates: FILE}`";
  }
  return tried == PreconditionerKind::direct ? "" : "`method: direct`";
}

}  // namespace

template <class T>
std::string fitting_advice(const Communicator& comm, const HostMatrix<T>& matrix,
                           const SolverOptions& failed) {
  const auto [reduction, hermitian] = reduce(comm, matrix, false);
  const Traits traits = traits_of(comm, reduction ? reduction->matrix : matrix,
                                  {.multigrid = failed.preconditioner.multigrid}, hermitian);
  std::string cause;
  if (needs_symmetry(failed.method) && !traits.hermitian) {
    cause = fmt::format("the likely cause: this matrix is not {}, which {} needs\n  ",
                        is_complex<T> ? "Hermitian" : "symmetric",
                        name_in(method_names, failed.method));
  }
  const std::string suitable = suitable_settings(traits, failed);
  return fmt::format("{}the matrix {}\n  leave `solver.method` and `solver.preconditioner` out{}{}",
                     cause, describe(traits), suitable.empty() ? "" : ", or give only ", suitable);
}

#define INSTANTIATE(T)                                                           \
  template std::string fitting_advice(const Communicator&, const HostMatrix<T>&, \
                                      const SolverOptions&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
