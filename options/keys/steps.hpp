#pragma once

#include <functional>
#include <string>
#include <vector>

#include "options/settings/case.hpp"
#include "options/yaml/fields.hpp"

// The keys that make up a step, and the list `steps`.
namespace echelon {

// The keys of an operation, which may stand in a step or at the top level.
const Words& operation_keys();

// Refuses a key that the operation would ignore.
void refuse_keys_of_other_operations(const Field& step, Operation operation);

// The document's `steps`, or else its one operation. `read_step` gets each with what it inherits.
std::vector<Step> read_steps(const Value& document,
                             const std::function<Step(const Field&)>& read_step);

}  // namespace echelon
