#pragma once

#include "options/settings/case.hpp"
#include "options/table/option_table.hpp"

namespace echelon::keys {

// The list `steps`, whose entries inherit from the top level. The precision must have been read.
OptionTable steps_key(Case& settings);

// One entry of that list.
Value resolved_entry(Step step);

// Refuses `previous` in the step that `map` describes, which is a case's first.
void refuse_previous(const Field& map, const Step& step);

}  // namespace echelon::keys
