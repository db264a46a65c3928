#pragma once

#include <memory>

#include "solvers/strategy/prices.hpp"

namespace echelon {

struct DirectPlan;

// What `auto` has learnt of the cost of a matrix's direct factor.
struct FactorQuotes {
  std::shared_ptr<const DirectPlan> plan;  // once the analysis has been made
  bool plan_is_fresh = false;              // it was made from these very values
  double refused_flops = 0;                // that the factor is known to exceed

  // Analyses the matrix, unless samples show that its factor is beyond the limits. For new values
  // in the same pattern, it reuses the analysis. Collective.
  template <class T>
  void ask(const Communicator& comm, const HostMatrix<T>& matrix, const Traits& traits,
           FlopLimits limits, const DirectOptions& budget);
  bool is_within(FlopLimits limits, const DirectOptions& budget) const;
};

}  // namespace echelon
