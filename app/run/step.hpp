#pragma once

#include "app/run/context.hpp"
#include "app/run/inputs/store.hpp"
#include "app/run/output/report.hpp"

namespace echelon {

// A step's place in the run, and what the earlier ones have left for it.
struct Turn {
  std::size_t index;
  const AnyResult* previous;  // may be null if the step does not use it
  Store& store;
};

// For a step that a checkpoint has as finished: reads its inputs to see that they are the same, and
// gives its report and, if that was kept, its result. It makes the set-up too if a later step will
// update that. Collective.
std::optional<AnyResult> skip_step(const RunContext& run, const Turn& turn, StepReport& report);

// Reads, sets up, runs and validates. A solve that falls short returns its best iterate, and the
// report says so; every other failure throws. Collective.
AnyResult run_step(const RunContext& run, const Turn& turn, StepReport& report);

}  // namespace echelon
