#include "solvers/strategy/course.hpp"

#include "solvers/strategy/advice.hpp"

namespace echelon {

template <class T>
Course<T>::Course(const Communicator& comm, Strategy& strategy, const HostMatrix<T>& matrix,
                  const HostMatrix<T>* preconditioner_matrix, int columns)
    : comm_(comm),
      strategy_(strategy),
      matrix_(matrix),
      preconditioner_matrix_(preconditioner_matrix),
      columns_(columns),
      reduction_(std::move(std::get<ReductionPointer<T>>(strategy.reduction))) {
  // The rows may have moved since the choice was made.
  if (reduction_ && reduction_->matrix.row_layout != matrix.row_layout) reduction_.reset();
}

template <class T>
const Reduction<T>& Course<T>::reduction() {
  const bool scales_rows = strategy_.reduced && strategy_.reduced->scales_rows;
  if (!reduction_) reduction_ = reduce(comm_, matrix_, scales_rows).reduction;
  return *reduction_;
}

template <class T>
const HostMatrix<T>& Course<T>::matrix_for(const PreconditionerOptions& preconditioner) {
  if (strategy_.builds_on_reduction(preconditioner)) return reduction().matrix;
  return preconditioner_matrix_ ? *preconditioner_matrix_ : matrix_;
}

template <class T>
FactorFacts Course<T>::of_the_system(FactorFacts factor) const {
  const std::optional<ReductionFacts>& reduced = strategy_.reduced;
  if (!factor.inertia || !reduced || !reduced->is_exact()) return factor;
  (*factor.inertia)[0] -= reduced->turned_positive;
  (*factor.inertia)[1] += reduced->turned_positive;
  if (reduced->scales_rows) factor.inertia.reset();
  return factor;
}

template <class T>
bool Course<T>::gives_up(std::size_t rung, std::int64_t stall, double iterations_left) {
  const SolverOptions& options = strategy_.rungs[rung];
  return stall >= patience_for(strategy_.traits, options) ||
         factor_costs_less(
             rung, iterations_left * price_of_iteration(strategy_.traits, options, columns_));
}

template <class T>
std::size_t Course<T>::rung_after(std::size_t rung, std::int64_t stall) {
  const Rungs& rungs = strategy_.rungs;
  const PreconditionerOptions& used = rungs[rung].preconditioner;
  std::size_t next = rung + 1;
  // Another method does not cure a slow preconditioner of auto's choice.
  if (stall > 0 && strategy_.asked.preconditioner.kind == PreconditionerKind::automatic &&
      used.kind != PreconditionerKind::direct && rungs[next].preconditioner == used &&
      next + 1 < rungs.size()) {
    ++next;
  }
  const std::optional<std::size_t> factor = factor_after(rung);
  if (!factor || factor == next) return next;
  const bool was_outbid = stall > 0 && stall < patience_for(strategy_.traits, rungs[rung]);
  const double price = price_of_solve(strategy_.traits, rungs[next], columns_);
  return was_outbid || factor_costs_less(rung, price) ? *factor : next;
}

// The first rung with a factor that `auto` may price, after one that iterates.
template <class T>
std::optional<std::size_t> Course<T>::factor_after(std::size_t rung) const {
  const Rungs& rungs = strategy_.rungs;
  if (rungs[rung].preconditioner.kind == PreconditionerKind::direct) return std::nullopt;
  for (std::size_t later = rung + 1; later < rungs.size(); ++later) {
    if (rungs[later].preconditioner.direct.has_budget()) return later;
  }
  return std::nullopt;
}

template <class T>
bool Course<T>::factor_costs_less(std::size_t rung, double price) {
  const std::optional<std::size_t> later = factor_after(rung);
  if (!later) return false;
  const PreconditionerOptions& factor = strategy_.rungs[*later].preconditioner;
  FlopLimits limits = flops_within(price, strategy_.traits, columns_);
  if (limits.before_analysis <= 0) return false;
  // Few sizes are asked for, since each takes samples.
  limits.before_analysis = std::ldexp(1.0, std::ilogb(limits.before_analysis));
  if (!quotes().plan && limits.before_analysis > late_quotes_.refused_flops) {
    late_quotes_.ask(comm_, matrix_for(factor), strategy_.traits, limits, factor.direct);
  }
  const bool costs_less = quotes().is_within(limits, factor.direct);
  if (!costs_less) forget_reduction();
  return costs_less;
}

template <class T>
const std::string& Course<T>::advice_after(std::size_t rung) {
  const SolverOptions& asked = strategy_.asked;
  const bool has_own_settings = asked.method != MethodKind::direct &&
                                (asked.method != MethodKind::automatic ||
                                 asked.preconditioner.kind != PreconditionerKind::automatic);
  if (has_own_settings && advice_.empty())
    advice_ = fitting_advice(comm_, matrix_, strategy_.rungs[rung]);
  return advice_;
}

#define INSTANTIATE(T) template class Course<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
