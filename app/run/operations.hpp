#pragma once

#include "app/run/context.hpp"
#include "app/run/inputs/problem.hpp"
#include "engine/engine.hpp"

namespace echelon {

template <class T>
struct Answer {
  HostVectors<T> result;  // or a solve's best iterate
  std::optional<HostVectors<Wide<T>>> left_out;
};

// Runs a step's repeats, with their progress, checkpoints and stop requests. `watch` has run since
// set-up began. It lets go of the vectors that validation does not need. Collective.
template <class T>
Answer<T> run_operation(const RunContext& run, const Step& step, Problem<Wide<T>>& problem,
                        Engine<T>& engine, Stopwatch& watch, StepReport& report);

}  // namespace echelon
