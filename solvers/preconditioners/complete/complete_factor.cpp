#include "solvers/preconditioners/complete/complete_factor.hpp"

#include "base/phrases.hpp"
#include "solvers/backend/kernels.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/direct/direct.hpp"
#include "solvers/preconditioners/complete/shortfall.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

// Whether corrections with this inverse M remove any error outside the known null space, at least
// eightfold each. They do so only if every pivot is far above the rounding that it has gathered.
template <class T>
bool corrections_converge(const PreconditionerTask<T>& task, Operator<T>& inverse) {
  constexpr int steps = 3;
  constexpr double least_fall = 8 * 8 * 8;
  const Communicator& comm = task.device.comm();
  const Layout& layout = task.matrix.row_layout;
  Operator<T>& a = task.product();
  HostVectors<T> host;
  std::vector<Vectors<T>> room;
  comm.agree([&] {
    host = HostVectors<T>(layout, task.columns);
    layout.for_each([&](LocalIndex i, GlobalIndex row) {
      host.values[i] = convert<T>(random_fraction(0, row));
    });
    for (int k = 0; k < 3; ++k) room.emplace_back(task.device, host);
  });
  const Vectors<T>& e = room[0];
  const auto size_after_steps = [&] {
    for (int step = 0; step < steps; ++step) {
      a.apply(e, room[1]);
      inverse.apply(room[1], room[2]);
      // e -= M A e
      task.device.template kernels<T>().run(Blend<T>{-1, room[2], 1, e},
                                            {.rows = layout.local_size()});
      if (task.hints.remove_null_part) task.hints.remove_null_part(e);
    }
    e.download(host);
    return column_norms(comm, host).front();
  };
  // The first steps remove what the unknowns' units add.
  const double before = size_after_steps();
  const double after = size_after_steps();
  return std::isfinite(before) && after * least_fall <= before;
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
    const std::shared_ptr<const DirectPlan> plan = plan_for(task);
    if (const auto shortfall = shortfall_of(task, *plan)) {
      throw Error(options.has_budget() ? ExitCode::numerical : ExitCode::machine, *shortfall, true);
    }
    const bool finds_rank = options.finds_rank && std::is_same_v<T, Wide<T>>;
    inverse_ = factor_with(task, plan, finds_rank);
    if (!finds_rank) inverse_.facts.null_pivots = 0;
    if (inverse_.facts.null_pivots > task.hints.null_vectors) doubt_null_pivots(task);
    const auto& inertia = inverse_.facts.inertia;
    negated_ = options.positive && inertia && (*inertia)[0] == 0;
  }

  // The newest plan of this pattern, checked against these values.
  std::shared_ptr<const DirectPlan> plan_for(const PreconditionerTask<T>& task) {
    const DirectOptions& options = task.options.direct;
    const FactorHints<T>& hints = task.hints;
    std::shared_ptr<const DirectPlan> plan = hints.plan;
    if (!plan) {
      plan =
          plan_direct(task.device.comm(), task.matrix, task.log, inverse_.plan, options.most_flops);
    }
    if (!plan || plan->nonzeros() > options.most_nonzeros) {
      throw Error(ExitCode::numerical, "the direct factor is over auto's budget", true);
    }
    const bool is_fresh = hints.plan ? hints.plan_is_fresh : plan != inverse_.plan;
    // A matching follows the values that it was made for.
    has_history_ = !is_fresh && plan->is_matched();
    return plan;
  }

  static std::optional<std::string> shortfall_of(const PreconditionerTask<T>& task,
                                                 const DirectPlan& plan) {
    return memory_shortfall(task.device.comm(), plan,
                            task.options.direct.mixed_precision ? sizeof(Narrow<T>) : sizeof(T));
  }

  DirectInverse<T> factor_with(const PreconditionerTask<T>& task,
                               std::shared_ptr<const DirectPlan> plan, bool finds_rank) const {
    return factor_directly(task.device, task.matrix, std::move(plan),
                           {.columns = task.columns,
                            .single_precision = task.options.direct.mixed_precision,
                            .plan_is_fresh = true,
                            .detects_singularity = finds_rank,
                            .progress = task.hints.progress},
                           task.log);
  }

  // A pivot may be small and yet true. To take it for null would give a small residual and a wrong
  // answer, so the matrix counts as regular if it can be solved as such.
  void doubt_null_pivots(const PreconditionerTask<T>& task) {
    const std::shared_ptr<const DirectPlan> plan = inverse_.plan;
    if (shortfall_of(task, *plan)) inverse_.op.reset();
    if (std::optional<DirectInverse<T>> regular = as_regular(task, plan)) {
      inverse_ = std::move(*regular);
      return;
    }
    if (!inverse_.op) inverse_ = factor_with(task, plan, true);
    task.log.note(
        fmt::format("the matrix is singular: its factor has {}, so the answer is one of many",
                    counted(inverse_.facts.null_pivots, "null pivot")));
  }

  std::optional<DirectInverse<T>> as_regular(const PreconditionerTask<T>& task,
                                             const std::shared_ptr<const DirectPlan>& plan) const {
    try {
      DirectInverse<T> regular = factor_with(task, plan, false);
      if (regular.facts.null_pivots <= task.hints.null_vectors &&
          corrections_converge(task, *regular.op)) {
        return regular;
      }
    } catch (const Error& error) {
      if (error.code() != ExitCode::numerical) throw;
    }
    return std::nullopt;
  }

  Kernels<T>& kernels_;
  Launch launch_;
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
