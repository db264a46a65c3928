#include "solvers/preconditioners/complete/complete_factor.hpp"

#include "base/phrases.hpp"
#include "solvers/backend/kernels.hpp"
#include "solvers/direct/direct.hpp"
#include "solvers/preconditioners/complete/probe.hpp"
#include "solvers/preconditioners/complete/shortfall.hpp"

namespace echelon {
namespace {

// What rounding leaves of a null pivot is larger where the null vector is small, as at the centre
// of a rotation. So pivots up to each of these sizes are tried as null, beyond the usual ones.
constexpr std::array null_sizes{0.0, 1e-12, 1e-10, 1e-8, 1e-6};
// No true pivot that corrections could work with is smaller.
constexpr double surely_null = 1e-18;
constexpr double most_matched_growth = 10;  // of the flops

// A matching's scales would lift entries that are themselves mere rounding.
std::shared_ptr<const DirectPlan> without_scales(std::shared_ptr<const DirectPlan> plan) {
  if (!plan->is_matched()) return plan;
  auto plain = std::make_shared<DirectPlan>(*plan);
  plain->column_exponents.clear();
  return plain;
}

template <class T>
class CompleteFactor final : public Preconditioner<T> {
 public:
  explicit CompleteFactor(const PreconditionerTask<T>& task)
      : kernels_(task.device.template kernels<T>()),
        launch_{.rows = task.matrix.local.rows(), .tasks = task.columns} {
    factor(task);
  }

  bool update(const PreconditionerTask<T>& task) override {
    factor(task);
    return true;
  }
  bool has_history() const override { return has_history_; }
  bool is_negated() const override { return negated_; }
  const FactorFacts* factor_facts() const override { return &inverse_.facts; }

  void apply(View<const T> x, View<T> y) override {
    inverse_.op->apply(x, y);
    if (negated_) kernels_.run(Blend<T>{0, y, -1, y}, launch_);
  }
  std::int64_t bytes_moved() const override { return inverse_.op->bytes_moved(); }

 private:
  void factor(const PreconditionerTask<T>& task) {
    const DirectOptions& options = task.options.direct;
    inverse_.op.reset();
    plan_ = plan_for(task);
    const std::size_t entry_bytes = options.mixed_precision ? sizeof(Narrow<T>) : sizeof(T);
    if (const auto shortfall = memory_shortfall(task.device.comm(), *plan_, entry_bytes)) {
      throw Error(options.has_budget() ? ExitCode::numerical : ExitCode::machine, *shortfall, true);
    }
    if (!options.finds_rank || !std::is_same_v<T, Wide<T>>) {
      factor_with(task, plan_, std::nullopt);
    } else if constexpr (std::is_same_v<T, Wide<T>>) {
      find_rank(task);
    }
    const auto& inertia = inverse_.facts.inertia;
    negated_ = options.positive && inertia && (*inertia)[0] == 0;
  }

  // The newest plan of this pattern, checked against these values.
  std::shared_ptr<const DirectPlan> plan_for(const PreconditionerTask<T>& task) {
    const DirectOptions& options = task.options.direct;
    const FactorHints<T>& hints = task.hints;
    std::shared_ptr<const DirectPlan> plan = hints.plan;
    if (!plan) {
      plan = plan_direct(task.device.comm(), task.matrix, task.log, plan_, options.most_flops);
    }
    if (!plan || plan->flops() > options.most_flops || plan->nonzeros() > options.most_nonzeros) {
      throw Error(ExitCode::numerical, "the direct factor is over auto's budget", true);
    }
    const bool is_fresh = hints.plan ? hints.plan_is_fresh : plan != plan_;
    // A matching follows the values that it was made for.
    has_history_ = !is_fresh && plan->is_matched();
    return plan;
  }

  // Without a size, no pivot is null.
  void factor_with(const PreconditionerTask<T>& task, std::shared_ptr<const DirectPlan> plan,
                   std::optional<double> null_size) {
    inverse_.op.reset();
    inverse_ = factor_directly(task.device, task.matrix, std::move(plan),
                               {.columns = task.columns,
                                .single_precision = task.options.direct.mixed_precision,
                                .plan_is_fresh = true,
                                .detects_singularity = null_size.has_value(),
                                .null_size = null_size.value_or(0),
                                .progress = task.hints.progress},
                               task.log);
    if (!null_size) inverse_.facts.null_pivots = 0;
  }

  // A pivot may be small and yet true. To take it for null would give a small residual and a wrong
  // answer, so the matrix counts as regular unless it cannot be solved as such, and a gap parts its
  // null vectors from the rest.
  void find_rank(const PreconditionerTask<T>& task) {
    if (is_regular_under(task, plan_)) return;
    // Units that differ from region to region can mislead every scaling but a matching's.
    if (plan_->symmetry == FactorSymmetry::general && !plan_->is_matched()) {
      const auto matched = plan_with_matching(task.device.comm(), task.matrix,
                                              most_matched_growth * plan_->flops() + 1e9, task.log);
      if (matched && is_regular_under(task, matched)) return;
    }
    const std::shared_ptr<const DirectPlan> plain = without_scales(plan_);
    for (const double size : null_sizes) {
      if (size > 0 && inverse_.smallest_pivot > size) continue;
      factor_with(task, plain, size);
      const Probe probe = probe_inverse(task, *inverse_.op);
      if (probe == Probe::removed) return;
      if (probe == Probe::other_vector) break;
      if (probe == Probe::unsteady || has_only_known_nulls(task)) continue;
      task.log.note(
          fmt::format("the matrix is singular: its factor has {}, so the answer is one of many",
                      counted(inverse_.facts.null_pivots, "null pivot")));
      return;
    }
    factor_with(task, plan_, std::nullopt);
  }

  // Beside the known null space.
  bool is_regular_under(const PreconditionerTask<T>& task,
                        const std::shared_ptr<const DirectPlan>& plan) {
    factor_with(task, plan, 0);
    if (has_only_known_nulls(task) && inverse_.smallest_pivot > null_sizes.back()) return true;
    if (!has_only_known_nulls(task)) factor_with(task, plan, surely_null);
    return has_only_known_nulls(task) && probe_inverse(task, *inverse_.op) == Probe::removed;
  }

  bool has_only_known_nulls(const PreconditionerTask<T>& task) const {
    return inverse_.facts.null_pivots <= task.hints.null_vectors;
  }

  Kernels<T>& kernels_;
  Launch launch_;
  std::shared_ptr<const DirectPlan> plan_;
  DirectInverse<T> inverse_;
  bool has_history_ = false;
  bool negated_ = false;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_complete_factor(const PreconditionerTask<T>& task) {
  return std::make_unique<CompleteFactor<T>>(task);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_complete_factor(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
