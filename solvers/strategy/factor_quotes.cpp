#include "solvers/strategy/factor_quotes.hpp"

#include "solvers/direct/plan.hpp"

namespace echelon {

template <class T>
bool FactorQuotes::is_within(const Communicator& comm, const HostMatrix<T>& matrix,
                             double most_flops, const DirectOptions& budget) {
  most_flops = std::min(most_flops, budget.most_flops);
  const std::shared_ptr<const DirectPlan> earlier = std::exchange(plan, nullptr);
  if (most_flops <= refused_flops) return false;
  Log silent;
  plan = plan_direct(comm, matrix, silent, earlier, most_flops);
  plan_is_fresh = plan != earlier;
  if (!plan) refused_flops = most_flops;
  return plan && plan->flops() <= most_flops && plan->nonzeros() <= budget.most_nonzeros;
}

#define INSTANTIATE(T)                                                                     \
  template bool FactorQuotes::is_within(const Communicator&, const HostMatrix<T>&, double, \
                                        const DirectOptions&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
