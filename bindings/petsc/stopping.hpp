// Translates between PETSc's tolerances and reasons, and Echelon's.
#pragma once

#include <string>
#include <string_view>

#include "bindings/petsc/calls.hpp"

namespace echelon::petsc {

struct Tolerances {
  double rtol;
  double atol;
  PetscInt max_iterations;
  bool on_residual;  // the program asks for the unpreconditioned norm
};

// Echelon's keys, as YAML, for a right-hand side of that norm.
std::string stopping_keys(const Tolerances& tolerances, double rhs_norm);

// For the `reason` of a solve that fell short.
KSPConvergedReason diverged_reason(std::string_view reason);

}  // namespace echelon::petsc
