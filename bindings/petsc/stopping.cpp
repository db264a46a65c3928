#include "bindings/petsc/stopping.hpp"

#include <algorithm>
#include <charconv>

#include "bindings/petsc/arrays.hpp"

namespace echelon::petsc {
namespace {

constexpr double petsc_default_rtol = 1e-5;
constexpr double default_accuracy = is_single ? 1e-3 : 1e-6;
constexpr double finest_accuracy = is_single ? 1e-6 : 1e-14;

// Unlike printf, it ignores the program's locale.
std::string yaml_number(double value) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value).ptr};
}

}  // namespace

std::string stopping_keys(const Tolerances& tolerances, double rhs_norm) {
  std::string rtol = "null";
  std::string atol = "null";
  std::string accuracy = "null";
  if (tolerances.on_residual) {
    rtol = yaml_number(tolerances.rtol);
    atol = yaml_number(tolerances.atol);
  } else if (tolerances.rtol > petsc_default_rtol) {
    // A rough answer is wanted, as by an inexact Newton method.
    rtol = accuracy = yaml_number(tolerances.rtol);
  } else {
    // Under a good preconditioner, PETSc's preconditioned residual is near the error, so that is
    // what rtol bounds. atol has the unknown units of the answer, and may spare only the digits
    // beyond the default.
    const double spared = rhs_norm > 0 ? tolerances.atol / rhs_norm : 0;
    const double bound = std::max({tolerances.rtol, spared, finest_accuracy});
    accuracy = yaml_number(std::min(bound, default_accuracy));
  }
  return "solver: {rtol: " + rtol + ", atol: " + atol + ", accuracy: " + accuracy +
         ", max_iterations: " + std::to_string(tolerances.max_iterations) + "}";
}

KSPConvergedReason diverged_reason(std::string_view reason) {
  if (reason == "limit") return KSP_DIVERGED_ITS;
  if (reason == "indefinite_matrix") return KSP_DIVERGED_INDEFINITE_MAT;
  if (reason == "indefinite_preconditioner") return KSP_DIVERGED_INDEFINITE_PC;
  if (reason == "not_finite") return KSP_DIVERGED_NANORINF;
  return KSP_DIVERGED_BREAKDOWN;
}

}  // namespace echelon::petsc
