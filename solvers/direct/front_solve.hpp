#pragma once

#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/direct/numeric/solve_plan.hpp"

namespace echelon {

// `in` takes a vector to the start of the plan's array, and `out` the answer from there.
// Collective.
template <class T>
std::unique_ptr<Operator<T>> make_front_solve(Device& device, SolvePlan plan, int columns,
                                              std::unique_ptr<Operator<T>> in,
                                              std::unique_ptr<Operator<T>> out);

}  // namespace echelon
