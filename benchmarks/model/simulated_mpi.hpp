#pragma once

#include <functional>

#include "benchmarks/model/timeline.hpp"

namespace echelon {

// Runs `work` as the timeline's ranks, which take turns in this thread. A program that links this
// gets it in place of the MPI library, as far as comm/ uses that, so the unchanged code can run as
// a thousand ranks on one core. All of a rank's communicators are the same one.
// Returns the most ranks that any one sent messages to, outside collectives.
int run_simulated_ranks(Timeline& timeline, const std::function<void()>& work);

// For work whose time does not matter.
int run_simulated_ranks(int ranks, const std::function<void()>& work);

// For all simulated ranks to call. `cost` gets what has passed since the last call.
void end_simulated_phase(PhaseCost& cost);

}  // namespace echelon
