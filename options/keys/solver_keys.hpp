#pragma once

#include "options/settings/case.hpp"
#include "options/table/option_table.hpp"

namespace echelon::keys {

// The map `solver`. Some defaults depend on the precision, and on the step's matrix.
OptionTable solver_keys(Step& step, Precision precision);

}  // namespace echelon::keys
