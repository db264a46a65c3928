#pragma once

#include "options/settings/case.hpp"
#include "options/table/option_table.hpp"

namespace echelon::keys {

// `checkpoint`, `restart` and `stop_after`. The folder stays empty unless the case names one.
OptionTable checkpoint_keys(std::optional<CheckpointOptions>& checkpoint);

}  // namespace echelon::keys
