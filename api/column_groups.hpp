#pragma once

#include "engine/engine.hpp"
#include "engine/report/step_report.hpp"

// An engine is set up for a fixed number of vectors, and a caller may bring any. They go through it
// in groups of that size, the last filled up with zeros. Both functions are collective.
namespace echelon {

// Runs the engine's operation, and adds it to the report. It stops at a group that was cancelled.
// `left_out` gets the part of the input that a solve left out, if its options project.
template <class T>
HostVectors<T> run_in_groups(Engine<T>& engine, const HostVectors<Wide<T>>& input,
                             std::optional<HostVectors<Wide<T>>> guess, SolveObserver& observer,
                             std::optional<HostVectors<Wide<T>>>& left_out, StepReport& report);

template <class T>
HostVectors<T> precondition_in_groups(Engine<T>& engine, const HostVectors<Wide<T>>& input);

}  // namespace echelon
