#pragma once

#include "options/settings/case.hpp"
#include "options/table/option_table.hpp"

namespace echelon::keys {

// The keys of one operation, which may stand at the top level or in an entry of `steps`.
OptionTable step_keys(Step& step, Precision precision);

}  // namespace echelon::keys
