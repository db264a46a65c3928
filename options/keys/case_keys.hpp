#pragma once

#include "options/settings/case.hpp"
#include "options/table/option_table.hpp"

// The top level, where the tables of this folder meet.
namespace echelon::keys {

// Refuses a key that no table has, or that is not for this caller.
void refuse_unknown_keys(const Field& top);

// Outputs and the checkpoints' folder stay empty unless the document names them.
Case read_case_keys(const Value& document);
// Its `output` and `report` alone, whatever else is wrong with it.
OutputFiles read_output_keys(const Value& document);

// With every setting stated.
Value resolved_document(Case settings);

// Its required keys are those of a case without `steps`.
Shape case_shape();

}  // namespace echelon::keys
