#pragma once

#include <span>

#include "app/check/outline.hpp"
#include "app/run/inputs/store.hpp"

namespace echelon {

// An estimate of the most resident memory that one of `ranks` equally loaded ranks holds during a
// run on the CPU. It follows what each phase of a step keeps, and leaves out the halo.
double estimate_peak_bytes(const Case& settings, const Sharing& sharing,
                           std::span<const StepOutline> outlines, int ranks);

}  // namespace echelon
