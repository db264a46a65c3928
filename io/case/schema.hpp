#pragma once

#include <string>
#include <vector>

// What editors and shells may know about cases. It all comes from the table of options.
namespace echelon {

// A JSON Schema, draft 7. It has every key and kind of value, but no rule between keys.
std::string case_schema();

// A key with dots, such as solver.method, and the words that it takes, if any.
struct SettableKey {
  std::string name;
  std::vector<std::string> words;
};

// Each key outside `steps`, in alphabetical order.
std::vector<SettableKey> settable_keys();

}  // namespace echelon
