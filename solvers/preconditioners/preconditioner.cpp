#include "solvers/preconditioners/preconditioner.hpp"

#include <limits>

#include "solvers/distributed/product.hpp"
#include "solvers/ordering/coloured_blocks.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/preconditioners/complete/complete_factor.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/relaxation/relaxation.hpp"
#include "solvers/preconditioners/schur/schur.hpp"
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

// An ordering follows from the pattern alone, but a matching or a scaling does not.
bool follows_values(const PreconditionerOptions& options) {
  return options.matching || options.equilibrate == true;
}

bool renumbers(const PreconditionerOptions& options) {
  return (options.ordering != Ordering::natural && !options.system_in_blocks) ||
         follows_values(options);
}

bool fits(const Communicator& comm, const TwoSided& scaling, int most_exponent) {
  const auto small = [most_exponent](int exponent) { return std::abs(exponent) <= most_exponent; };
  return comm.all(std::ranges::all_of(scaling.rows.exponents, small) &&
                  std::ranges::all_of(scaling.columns.exponents, small));
}

struct FactorOrder : TwoSided {
  std::optional<ColouredBlocks> blocks;
};

// The matching or the scaling, and then the ordering of what they give.
FactorOrder plan_renumbering(const Communicator& comm, Weights weights,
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
  if (options.ordering == Ordering::natural) return {plan};
  const auto then = [&](const Renumbering& order) -> TwoSided {
    if (!follows_values(options)) return {order, order};
    return {compose(comm, plan.rows, order), compose(comm, plan.columns, order)};
  };
  if (options.ordering == Ordering::blocks) {
    BlockOrdering ordering = block_ordering(comm, weights);
    return {then(ordering.renumbering), std::move(ordering.blocks)};
  }
  const Renumbering order =
      options.ordering == Ordering::multicolor ? multicolor_ordering(comm, weights)
      : options.ordering == Ordering::amd      ? minimum_degree_ordering(comm, weights, log)
                                               : cuthill_mckee_ordering(comm, weights, log);
  return {then(order)};
}

template <class T>
std::unique_ptr<Preconditioner<T>> factor(const PreconditionerTask<T>& task) {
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

// The factors of a matrix that is made from the task's: its diagonal block for `scope: rank`, and
// then renumbered and scaled. All that stays inside, so the method's vectors keep the input's
// order.
template <class T>
class IndirectFactors final : public Forwarding<T, Preconditioner<T>> {
 public:
  explicit IndirectFactors(const PreconditionerTask<T>& task) {
    Device& device = task.device;
    const Communicator& comm = device.comm();
    with_inner_task(task, [&](const PreconditionerTask<T>& inner) {
      auto factors = factor(inner);
      factors_ = factors.get();
      whole_ = std::move(factors);
    });
    if (!plan_) return;
    auto in = make_product(device, transposed(comm, backward_matrix<T>(plan_->rows), false),
                           task.columns);
    auto out = make_product(device, backward_matrix<T>(plan_->columns), task.columns);
    whole_ = chain<T>(device, std::move(in), plan_->rows.to, task.columns, std::move(whole_));
    whole_ = chain<T>(device, std::move(whole_), plan_->rows.to, task.columns, std::move(out));
    reusable_ = task.expects_updates && !follows_values(task.options);
    if (!reusable_) plan_.reset();
  }

  bool update(const PreconditionerTask<T>& task) override {
    if (!reusable_) return false;
    bool updated = false;
    with_inner_task(task,
                    [&](const PreconditionerTask<T>& inner) { updated = factors_->update(inner); });
    return updated;
  }
  bool is_negated() const override { return factors_->is_negated(); }

 private:
  Operator<T>& target() const override { return *whole_; }

  // Plans the renumbering, if there is to be one and is none yet.
  void with_inner_task(const PreconditionerTask<T>& task,
                       const std::function<void(const PreconditionerTask<T>&)>& work) {
    const Communicator& comm = task.device.comm();
    const PreconditionerOptions& options = task.options;
    HostMatrix<T> made;
    if (options.scope == Scope::rank) made = without_ghosts(task.matrix);
    const HostMatrix<T>& block = options.scope == Scope::rank ? made : task.matrix;
    PreconditionerTask<T> inner{task.device, made, nullptr, options, task.columns, task.log};
    inner.expects_updates = task.expects_updates && !follows_values(options);
    if (renumbers(options)) {
      if (!plan_) {
        plan_ = plan_renumbering(comm, weights_of(block), options,
                                 std::numeric_limits<Real<T>>::max_exponent / 2, task.log);
      }
      made = renumbered(comm, block, plan_->rows, plan_->columns);
      inner.blocks = plan_->blocks ? &*plan_->blocks : nullptr;
      inner.original_row = [&](GlobalIndex row) { return plan_->rows.origin_of(comm, row); };
    }
    work(inner);
  }

  std::optional<FactorOrder> plan_;
  bool reusable_ = true;
  std::unique_ptr<Operator<T>> whole_;
  Preconditioner<T>* factors_ = nullptr;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_preconditioner(const PreconditionerTask<T>& task) {
  const PreconditionerOptions& options = task.options;
  if (options.kind == PreconditionerKind::jacobi) return make_jacobi(task);
  if (options.kind == PreconditionerKind::chebyshev) return make_chebyshev(task);
  if (options.kind == PreconditionerKind::amg) return make_amg(task);
  if (options.kind == PreconditionerKind::direct) return make_complete_factor(task);
  if (options.kind == PreconditionerKind::schur) return make_schur(task, make_preconditioner<T>);
  if (!is_factorisation(options.kind)) return nullptr;
  if (options.scope == Scope::global && !renumbers(options)) return factor(task);
  return std::make_unique<IndirectFactors<T>>(task);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_preconditioner(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
