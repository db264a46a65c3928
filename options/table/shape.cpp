#include "options/table/shape.hpp"

#include <algorithm>

namespace echelon::keys {

const Shape* Shape::find(std::string_view member) const {
  const auto found = std::ranges::find(parts, member, &Shape::key);
  return found == parts.end() ? nullptr : &*found;
}

Shape word_shape(Words words) { return {.kind = Shape::Kind::word, .words = std::move(words)}; }

Shape list_shape(Shape entry) {
  return {.kind = Shape::Kind::list, .least = 1, .parts = {std::move(entry)}};
}

Shape either(std::vector<Shape> alternatives) {
  return {.kind = Shape::Kind::any_of, .parts = std::move(alternatives)};
}

Shape named_shape(std::string_view name, Shape (*definition)()) {
  return {.kind = Shape::Kind::named, .name = name, .definition = definition};
}

std::vector<Shape> maps_of(const Shape& shape) {
  if (shape.kind == Shape::Kind::map) return {shape};
  if (shape.kind == Shape::Kind::named) return maps_of(shape.definition());
  std::vector<Shape> maps;
  for (const Shape& part : shape.parts) {
    for (Shape& map : maps_of(part)) maps.push_back(std::move(map));
  }
  return maps;
}

}  // namespace echelon::keys
