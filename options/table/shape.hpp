#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "options/yaml/fields.hpp"

namespace echelon::keys {

// What a value may look like, without the rules between keys. The JSON Schema, the shell completion
// and the edits of a document go by it.
struct Shape {
  enum class Kind { word, integer, number, text, list, map, any_of, named };

  Kind kind = Kind::text;
  Words words;
  std::optional<double> least;  // of a number, or of a list's length
  std::optional<double> most;
  std::optional<double> below;
  std::vector<Shape> parts;  // a list's entry, a map's members, or the alternatives

  // A named shape is made on demand, so it may hold itself.
  std::string_view name;
  Shape (*definition)() = nullptr;

  // For a member of a map.
  std::string_view key;
  std::string_view help;
  std::string default_text;  // empty if there is none to show
  bool required = false;
  bool selects = false;        // its word decides which other members apply
  bool is_short_form = false;  // its value may stand in place of the whole map

  const Shape* find(std::string_view member) const;
};

Shape word_shape(Words words);
Shape list_shape(Shape entry);
Shape either(std::vector<Shape> alternatives);
Shape named_shape(std::string_view name, Shape (*definition)());

// The maps that a value of this shape may be, or that its entries may be if it is a list.
std::vector<Shape> maps_of(const Shape& shape);

}  // namespace echelon::keys
