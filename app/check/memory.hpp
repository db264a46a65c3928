#pragma once

#include <span>

#include "app/check/outline.hpp"
#include "app/run/inputs/store.hpp"

namespace echelon {

// The most that a rank holds for this rung's direct factor, if it has one. Without a plan, that is
// the budget of `auto`.
double factor_bytes(const StepOutline& outline, const SolverOptions& rung, Precision precision,
                    int ranks);

// An estimate of the most resident memory that one of `ranks` equally loaded ranks holds during a
// run on the CPU. It follows what each phase of a step keeps, and leaves out the halo.
double estimate_peak_bytes(const Case& settings, const Sharing& sharing,
                           std::span<const StepOutline> outlines, int ranks);

}  // namespace echelon
