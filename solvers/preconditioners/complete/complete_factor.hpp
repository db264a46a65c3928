#pragma once

#include "solvers/preconditioners/common/task.hpp"

namespace echelon {

// The direct solver's factor. One that does not fit in memory is the machine's fault, unless its
// options have a budget: then that, like passing the budget, is a numerical error. Collective.
template <class T>
std::unique_ptr<Preconditioner<T>> make_complete_factor(const PreconditionerTask<T>& task);

}  // namespace echelon
