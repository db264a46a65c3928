#pragma once

#include "options/settings/case.hpp"
#include "options/yaml/fields.hpp"

namespace echelon {

// Changes the options that the step's `solver` map names, if it has one. The step's matrix must
// have been read.
void read_solver(const std::optional<Field>& map, Precision precision, Step& step);
void read_null_space(const Field& field, Step& step);

// The keys, other than `type`, that apply to a preconditioner.
Words option_keys(PreconditionerKind kind);

bool takes_restart(MethodKind method);

}  // namespace echelon
