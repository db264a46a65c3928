#pragma once

#include <vector>

#include "solvers/strategy/traits.hpp"

// The ladders of settings that a solve may climb. Nothing here communicates.
namespace echelon {

using Rungs = std::vector<SolverOptions>;

// For a factor that the user chose, with the method `direct` or `auto`. `has_own_matrix` says that
// the preconditioner is built from another matrix than the system's, which `source` then describes.
Rungs rungs_with_factor(SolverOptions options, bool has_own_matrix);
// For any other preconditioner that the user chose.
Rungs rungs_with_methods(const Traits& system, const Traits& source, const SolverOptions& options);
// For a preconditioner that is left open. The first rung is the cheapest that iterates.
Rungs rungs_with_preconditioners(const Traits& system, const Traits& source,
                                 const SolverOptions& options, int columns, bool has_own_matrix);

// The preconditioner that is made for this kind of problem, or `none`.
PreconditionerKind specialist_for(const Traits& traits);

// Moves the rungs with a direct factor to the front. The rest then serve where it fails.
void put_factor_first(Rungs& rungs);

// What the preconditioner must give, or may take for granted, under this rung's method.
SolverOptions fitted_to_method(SolverOptions rung);

}  // namespace echelon
