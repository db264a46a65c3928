#include "solvers/preconditioners/incomplete/factors.hpp"

#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/sparse/properties.hpp"

namespace echelon {

Error zero_pivot(PreconditionerKind kind, GlobalIndex row) {
  return numerical_error(
             "zero pivot: {} cannot divide by the diagonal entry of row <row> (counting from 0)\n"
             "  leave `solver.preconditioner` out, or try `{{type: ilut, matching: true}}`",
             name_in(preconditioner_names, kind))
      .in_row(row);
}

template <class T>
std::unique_ptr<Operator<T>> solve_with_lu(const FactorTask<T>& task, HostMatrix<T> lower,
                                           HostMatrix<T> upper) {
  const auto bad_pivot = [&u = upper.local](LocalIndex row) {
    return !is_usable_pivot(u.values[diagonal_position(u, Triangle::upper, row)]);
  };
  if (const auto row = first_row_where(task.device.comm(), upper.row_layout, bad_pivot)) {
    const auto overflows = [&u = upper.local](LocalIndex r) {
      return !is_finite(u.values[diagonal_position(u, Triangle::upper, r)]);
    };
    if (first_row_where(task.device.comm(), upper.row_layout, overflows) != row) {
      throw zero_pivot(task.options.kind, task.original_row(*row));
    }
    throw numerical_error(
        "{} is unstable: the pivot of row <row> (counting from 0) overflows\n"
        "  try `{{type: ilut, matching: true}}` with a smaller `drop` and a larger `fill`",
        name_in(preconditioner_names, task.options.kind))
        .in_row(task.original_row(*row));
  }
  for (LocalIndex row = 0; row < lower.local.rows(); ++row) {
    lower.local.values[diagonal_position(lower.local, Triangle::lower, row)] = convert<T>(1.0);
  }
  auto forward = make_triangular_solve(task.device, lower, Triangle::lower, task.columns);
  lower = {};
  auto backward = make_triangular_solve(task.device, upper, Triangle::upper, task.columns);
  return chain<T>(task.device, std::move(forward), upper.row_layout, task.columns,
                  std::move(backward));
}

#define INSTANTIATE(T)                                                                     \
  template std::unique_ptr<Operator<T>> solve_with_lu(const FactorTask<T>&, HostMatrix<T>, \
                                                      HostMatrix<T>);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
