#include "solvers/preconditioners/preconditioner.hpp"

#include <limits>

#include "solvers/distributed/product.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/relaxation/relaxation.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

template <class T>
HostMatrix<T> without_ghosts(const HostMatrix<T>& matrix) {
  HostMatrix<T> block{matrix.row_layout, matrix.column_layout};
  const Csr<T>& all = matrix.local;
  block.local.own_columns = all.own_columns;
  for (LocalIndex row = 0; row < all.rows(); ++row) {
    for (Offset k = all.pointers[row]; k < all.pointers[row + 1]; ++k) {
      if (all.is_ghost(all.columns[k])) continue;
      block.local.columns.push_back(all.columns[k]);
      block.local.values.push_back(all.values[k]);
    }
    block.local.pointers.push_back(std::ssize(block.local.columns));
  }
  return block;
}

bool fits(const Communicator& comm, const TwoSided& scaling, int most_exponent) {
  const auto small = [most_exponent](int exponent) { return std::abs(exponent) <= most_exponent; };
  return comm.all(std::ranges::all_of(scaling.rows.exponents, small) &&
                  std::ranges::all_of(scaling.columns.exponents, small));
}

// The matching or the scaling, and then the ordering of what they give.
TwoSided plan_renumbering(const Communicator& comm, Weights weights,
                          const PreconditionerOptions& options, int most_exponent, Log& log) {
  TwoSided plan{Renumbering::identity(weights.row_layout),
                Renumbering::identity(weights.row_layout)};
  if (options.matching) {
    plan = weighted_matching(comm, weights, log);
    // Its scale factors can grow along a chain of rows until they overflow.
    if (!fits(comm, plan, most_exponent)) {
      const TwoSided mild = equilibration(comm, weights);
      plan.rows.exponents = mild.rows.exponents;
      plan.columns.exponents = mild.columns.exponents;
    }
    weights = renumbered(comm, weights, plan.rows, plan.columns);
  } else if (options.equilibrate == true) {
    plan = equilibration(comm, weights);
  }
  if (options.ordering == Ordering::natural) return plan;
  const Renumbering order =
      options.ordering == Ordering::multicolor ? multicolor_ordering(comm, weights)
      : options.ordering == Ordering::amd      ? minimum_degree_ordering(comm, weights, log)
                                               : cuthill_mckee_ordering(comm, weights, log);
  return {compose(comm, plan.rows, order), compose(comm, plan.columns, order)};
}

template <class T>
std::unique_ptr<Operator<T>> factor(const FactorTask<T>& task) {
  switch (task.options.kind) {
    case PreconditionerKind::sgs:
      return make_sgs(task);
    case PreconditionerKind::ic0:
      return make_ic0(task);
    case PreconditionerKind::ilu0:
      return make_ilu0(task);
    default:
      return make_ilu_with_fill(task);
  }
}

// Renumbering stays inside the preconditioner, so the method's vectors keep the input's order.
template <class T>
std::unique_ptr<Operator<T>> renumber_and_factor(const PreconditionerTask<T>& task,
                                                 const HostMatrix<T>& matrix) {
  Device& device = task.device;
  const Communicator& comm = device.comm();
  const PreconditionerOptions& options = task.options;
  if (options.ordering == Ordering::natural && !options.matching && options.equilibrate != true) {
    return factor<T>({device, matrix, options, task.columns, task.log, std::identity()});
  }
  const TwoSided plan = plan_renumbering(comm, weights_of(matrix), options,
                                         std::numeric_limits<Real<T>>::max_exponent / 2, task.log);
  auto solve =
      factor<T>({device, renumbered(comm, matrix, plan.rows, plan.columns), options, task.columns,
                 task.log, [&](GlobalIndex row) { return plan.rows.origin_of(comm, row); }});
  std::unique_ptr<Operator<T>> in =
      make_product(device, transposed(comm, backward_matrix<T>(plan.rows), false), task.columns);
  std::unique_ptr<Operator<T>> out =
      make_product(device, backward_matrix<T>(plan.columns), task.columns);
  solve = chain(device, std::move(in), plan.rows.to, task.columns, std::move(solve));
  return chain(device, std::move(solve), plan.rows.to, task.columns, std::move(out));
}

template <class T>
std::unique_ptr<Operator<T>> make_map(const PreconditionerTask<T>& task) {
  if (task.options.kind == PreconditionerKind::jacobi) return make_jacobi(task);
  if (task.options.kind == PreconditionerKind::chebyshev) return make_chebyshev(task);
  if (task.options.kind == PreconditionerKind::amg) return make_amg(task);
  if (!is_factorisation(task.options.kind)) return nullptr;
  if (task.options.scope == Scope::global) return renumber_and_factor(task, task.matrix);
  return renumber_and_factor(task, without_ghosts(task.matrix));
}

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_preconditioner(const PreconditionerTask<T>& task) {
  auto map = make_map(task);
  if (!map) return nullptr;
  const auto is_negative = [](T entry) { return real_part(entry) < 0; };
  const bool negated =
      task.options.kind == PreconditionerKind::ic0 &&
      task.device.comm().all(std::ranges::all_of(diagonal_of(task.matrix), is_negative));
  return std::make_unique<WithoutAnalysis<T>>(std::move(map), negated);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_preconditioner(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
