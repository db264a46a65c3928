#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

// A YAML document as a plain tree, in which every value knows where it was written.
namespace echelon {

struct Origin {
  std::string name;              // the file, or the command-line argument
  std::filesystem::path folder;  // what its paths are relative to
  bool has_lines = true;
};

struct Value {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;  // for a member of a map
  std::string text;
  std::vector<Value> items;
  std::shared_ptr<const Origin> origin;
  int line = 0;  // from 1, and the key's for a member of a map; 0 when there is none

  const Value* find(std::string_view member) const;
  Value* find(std::string_view member);
  // Bad input at this value's place.
  Error error(std::string_view problem) const;
};

// Expands aliases and merge keys. Refuses repeated keys, several documents, and a document that is
// too deep or too large.
Value parse_yaml(std::string text, const Origin& origin);

std::string to_yaml(const Value& value);

// Every scalar under its dotted key, such as solver.rtol. `{type: NAME}` and NAME alone come out
// the same.
std::map<std::string, std::string> leaves_of(const Value& value);

}  // namespace echelon
