#pragma once

#include "solvers/strategy/traits.hpp"

// What `auto` expects its choices to cost, in nanoseconds of a nominal core. The figures are fixed,
// so no clock or machine enters a choice.
namespace echelon {

// Of one iteration, for all right-hand sides.
double price_of_iteration(const Traits& traits, const SolverOptions& rung, int columns);

// Of a whole solve, set-up included, with any rung but a direct one.
double price_of_solve(const Traits& traits, const SolverOptions& rung, int columns);

// The flops that a direct factor may take, if the solve with it is to cost no more than a price.
struct FlopLimits {
  double before_analysis;
  double after_analysis;  // which is then paid either way
};
FlopLimits flops_within(double price, const Traits& traits, int columns);

// The iterations that a rung gets for a tenfold fall of the residual: before a direct factor is
// priced against the rest of them, and before the next rung takes over whatever it costs.
std::int64_t review_period(const SolverOptions& rung);
std::int64_t patience_for(const Traits& traits, const SolverOptions& rung);

}  // namespace echelon
