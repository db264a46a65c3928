#pragma once

#include <memory>

#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

struct DirectPlan;

// What `auto` has learnt of the cost of a matrix's direct factor.
struct FactorQuotes {
  std::shared_ptr<const DirectPlan> plan;  // once one was within a price
  bool plan_is_fresh = false;              // it was made from these very values
  double refused_flops = 0;                // that the factor is known to exceed

  // Whether the factor takes at most so many flops, and is within the budget. For new values in the
  // same pattern, it reuses the analysis. Collective.
  template <class T>
  bool is_within(const Communicator& comm, const HostMatrix<T>& matrix, double most_flops,
                 const DirectOptions& budget);
};

}  // namespace echelon
