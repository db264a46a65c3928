#pragma once

#include "solvers/direct/plan.hpp"

namespace echelon {

// Powers of two that bring the largest entry of each row and column near 1, so that one threshold
// suits all pivots.
struct PivotScaling {
  std::vector<double> rows;
  std::vector<double> columns;  // with the ghosts
};

// Of a symmetric matrix, both sides are scaled alike. It starts from the plan's matching, if there
// is one, and depends on no layout. Collective.
template <class T>
PivotScaling scale_for_pivoting(const Communicator& comm, const HostMatrix<T>& matrix,
                                const DirectPlan& plan);

}  // namespace echelon
