#pragma once

#include <string_view>

#include "engine/settings/computation.hpp"
#include "options/yaml/value.hpp"

// The options of a library call: a case's own keys, less those that name files or vectors.
namespace echelon {

struct LibraryOptions {
  Computation computation;
  EngineOptions engine;
  // Whether the options state these two, so that what comes with the matrix must yield.
  bool block_size_given = false;
  bool null_space_given = false;
};

// `base` with the keys that the YAML or JSON text names, as keys::merge_into puts them together.
// Either may be empty.
Value merged_options(Value base, std::string_view yaml);

// Refuses what a case would, and the keys that only a case has. It touches no file and no
// environment variable.
LibraryOptions read_options(const Value& options);

}  // namespace echelon
