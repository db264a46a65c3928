#pragma once

#include "options/table/shape.hpp"

// Changes to a document before it is read. `shape` is the document's, and tells which short forms
// there are: `matrix: a.h5` keeps its file when it gains a `path`.
namespace echelon::keys {

// Applies KEY=VALUE, where KEY may have dots and VALUE is YAML. The value `null` removes the key.
void apply_override(Value& document, const std::string& assignment, const Shape& shape);

// The keys of `changes` replace those of `document`, maps are merged, and `null` removes a key. A
// map that gets another `type` loses the options of its old one.
void merge_into(Value& document, Value changes, const Shape& shape);

}  // namespace echelon::keys
