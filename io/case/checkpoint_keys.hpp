#pragma once

#include "io/case/case_file.hpp"
#include "options/yaml/fields.hpp"

namespace echelon {

// From the top level's `checkpoint`, `restart` and `stop_after`. Nothing if checkpoints are off.
std::optional<CheckpointOptions> read_checkpoint_keys(const Field& top, const CaseRequest& request);

// As a case would give it, such as "100" or "90s".
std::string to_text(const Interval& interval);

}  // namespace echelon
