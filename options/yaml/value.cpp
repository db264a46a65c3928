#include "options/yaml/value.hpp"

#include <algorithm>
#include <utility>

namespace echelon {

const Value* Value::find(std::string_view member) const {
  if (kind != Kind::map) return nullptr;
  const auto found = std::ranges::find(items, member, &Value::key);
  return found == items.end() ? nullptr : &*found;
}

Value* Value::find(std::string_view member) {
  return const_cast<Value*>(std::as_const(*this).find(member));
}

Error Value::error(std::string_view problem) const {
  if (origin == nullptr) return bad_input("{}", problem);
  if (line == 0 || !origin->has_lines) return bad_input("{}: {}", origin->name, problem);
  return bad_input("{}, line {}: {}", origin->name, line, problem);
}

}  // namespace echelon
