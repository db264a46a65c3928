#pragma once

#include "engine/settings/computation.hpp"
#include "options/table/option_table.hpp"

namespace echelon::keys {

// What holds for all the steps of a case, and for a library's solver.
OptionTable engine_keys(EngineOptions& engine);

}  // namespace echelon::keys
