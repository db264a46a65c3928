#include "options/yaml/value.hpp"

#include <algorithm>
#include <utility>

namespace echelon {
namespace {

void add_leaves(const Value& value, const std::string& name,
                std::map<std::string, std::string>& leaves) {
  if (value.kind == Value::Kind::scalar) leaves[name] = value.text;
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    const std::string key = value.kind == Value::Kind::map ? value.items[i].key : std::to_string(i);
    const std::string inner = name.empty() ? key : fmt::format("{}.{}", name, key);
    add_leaves(value.items[i], key == "type" ? name : inner, leaves);
  }
}

}  // namespace

std::map<std::string, std::string> leaves_of(const Value& value) {
  std::map<std::string, std::string> leaves;
  add_leaves(value, "", leaves);
  return leaves;
}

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
