#include "solvers/strategy/factor_quotes.hpp"

#include "solvers/direct/plan.hpp"

namespace echelon {

template <class T>
void FactorQuotes::ask(const Communicator& comm, const HostMatrix<T>& matrix, const Traits& traits,
                       FlopLimits limits, const DirectOptions& budget) {
  const double most_flops = std::min(limits.before_analysis, budget.most_flops);
  const std::shared_ptr<const DirectPlan> earlier = std::exchange(plan, nullptr);
  if (most_flops <= refused_flops) return;
  Log silent;
  plan = plan_direct(comm, matrix, silent, earlier, most_flops, traits.hermitian);
  plan_is_fresh = plan != earlier;
  if (!plan) refused_flops = most_flops;
}

bool FactorQuotes::is_within(FlopLimits limits, const DirectOptions& budget) const {
  return plan && plan->flops() <= std::min(limits.after_analysis, budget.most_flops) &&
         plan->nonzeros() <= budget.most_nonzeros;
}

#define INSTANTIATE(T)                                                                      \
  template void FactorQuotes::ask(const Communicator&, const HostMatrix<T>&, const Traits&, \
                                  FlopLimits, const DirectOptions&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
