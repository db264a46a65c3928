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

namespace {

// Refuses a bad pivot, and puts ones on L's diagonal.
template <class T>
void finish_factors(const PreconditionerTask<T>& task, HostMatrix<T>& lower,
                    const HostMatrix<T>& upper) {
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
  for_each_index(lower.local.rows(), [&](LocalIndex row) {
    lower.local.values[diagonal_position(lower.local, Triangle::lower, row)] = convert<T>(1.0);
  });
}

template <class T>
class LuSolve final : public Forwarding<T, Preconditioner<T>> {
 public:
  LuSolve(const PreconditionerTask<T>& task, LuFactors<T> factors, Factorise<T> again)
      : again_(std::move(again)) {
    auto& [lower, upper] = factors;
    finish_factors(task, lower, upper);
    auto forward = make_triangular_solve(task.device, lower, Triangle::lower, task.columns,
                                         task.block_starts());
    lower = {};
    auto backward = make_triangular_solve(task.device, upper, Triangle::upper, task.columns,
                                          task.block_starts());
    forward_ = forward.get();
    backward_ = backward.get();
    both_ = chain<T>(task.device, std::move(forward), upper.row_layout, task.columns,
                     std::move(backward));
  }

  bool update(const PreconditionerTask<T>& task) override {
    if (!again_) return false;
    auto [lower, upper] = again_(task);
    finish_factors(task, lower, upper);
    forward_->update(lower);
    backward_->update(upper);
    return true;
  }

 private:
  Operator<T>& target() const override { return *both_; }

  Factorise<T> again_;
  std::unique_ptr<Operator<T>> both_;
  MatrixOperator<T>* forward_;
  MatrixOperator<T>* backward_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> solve_with_lu(const PreconditionerTask<T>& task,
                                                 LuFactors<T> factors, Factorise<T> again) {
  return std::make_unique<LuSolve<T>>(task, std::move(factors), std::move(again));
}

#define INSTANTIATE(T)                                                                    \
  template std::unique_ptr<Preconditioner<T>> solve_with_lu(const PreconditionerTask<T>&, \
                                                            LuFactors<T>, Factorise<T>);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
