#pragma once

#include "solvers/preconditioners/common/task.hpp"

namespace echelon {

// What corrections with an inverse M make of a random error e, outside the known null space.
enum class Probe {
  // Each at least halves it, so every pivot is above the rounding that it has gathered.
  removed,
  // They leave a vector that the matrix annihilates, and then change it no more.
  null_vector,
  // The same, but the matrix does not annihilate it: a true pivot was taken for null.
  other_vector,
  // Some pivot is mere rounding.
  unsteady
};

// Collective.
template <class T>
Probe probe_inverse(const PreconditionerTask<T>& task, Operator<T>& inverse);

}  // namespace echelon
