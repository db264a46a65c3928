#pragma once

#include "solvers/preconditioners/common/task.hpp"

namespace echelon {

// Null for `none`. A zero pivot is a numerical error. Collective.
template <class T>
std::unique_ptr<Preconditioner<T>> make_preconditioner(const PreconditionerTask<T>& task);

}  // namespace echelon
