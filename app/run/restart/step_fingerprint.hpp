#pragma once

#include "app/run/inputs/inputs.hpp"
#include "io/checkpoint/format.hpp"

// Telling whether a checkpoint belongs to a step. A fingerprint also holds the step's demands, the
// tolerances and the validation, which may change while the problem stays the same.
namespace echelon {

// `inputs` are as they were loaded, before any is made complex. Collective.
Fingerprint fingerprint_of(const Communicator& comm, const Case& settings, const Step& step,
                           const Inputs& inputs);

// One line for each way in which the problems differ.
std::vector<std::string> problem_differences(const Fingerprint& saved, const Fingerprint& now,
                                             const Step& step);
// The same for all launches of one problem, and known once its first step's inputs have been read.
// Collective.
Series series_for(const Communicator& comm, const Case& settings, const Fingerprint& first_step);

// Whether a result that met the saved demands meets the step's present ones.
bool meets_demands(const Fingerprint& saved, const Case& settings, const Step& step);

}  // namespace echelon
