#pragma once

#include "options/settings/case.hpp"
#include "options/table/option_table.hpp"

namespace echelon::keys {

// A name, or a `type` with its options.
Binding preconditioner_value(Step& step);

}  // namespace echelon::keys
