#pragma once

#include "options/settings/case.hpp"
#include "options/table/option_table.hpp"

namespace echelon::keys {

// Where a preconditioner's keys are kept. The engine's options cannot hold those that name files.
struct PreconditionerVariables {
  PreconditionerOptions& options;
  std::optional<VectorSource>& near_nullspace;
  std::optional<MatrixSource>& matrix;
};

// A name, or a `type` with its options. One of those may be another of these.
Binding preconditioner_value(const PreconditionerVariables& variables);

}  // namespace echelon::keys
