#include "options/table/edits.hpp"

#include <algorithm>

#include "base/user_text.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon::keys {
namespace {

// Those that a value may be.
using Maps = std::vector<Shape>;

Maps maps_within(const Maps& maps, std::string_view key) {
  Shape members = either({});
  for (const Shape& map : maps) {
    const Shape* member = map.find(key);
    if (member == nullptr) continue;
    // Every type of preconditioner has the same `matrix`.
    const bool repeats =
        !member->name.empty() && std::ranges::count(members.parts, member->name, &Shape::name) > 0;
    if (!repeats) members.parts.push_back(*member);
  }
  return maps_of(members);
}

// The member that a scalar stands for once `new_key` joins it. There is none if that key belongs to
// a map without a short form, as `random` does.
const Shape* short_form_beside(const Maps& maps, std::string_view new_key) {
  const auto has_key = [new_key](const Shape& map) { return map.find(new_key) != nullptr; };
  const bool known = std::ranges::any_of(maps, has_key);
  for (const Shape& map : maps) {
    const auto member = std::ranges::find(map.parts, true, &Shape::is_short_form);
    if (member != map.parts.end() && (!known || has_key(map))) return &*member;
  }
  return nullptr;
}

// Makes the value a map. What is not a short form makes way.
void open_up(Value& value, const Maps& maps, std::string_view new_key,
             const std::shared_ptr<const Origin>& origin) {
  if (value.kind == Value::Kind::map) return;
  Value map{.kind = Value::Kind::map, .key = value.key, .origin = origin};
  const Shape* member = short_form_beside(maps, new_key);
  if (value.kind == Value::Kind::scalar && member != nullptr) {
    value.key = member->key;
    map.items.push_back(std::move(value));
  }
  value = std::move(map);
}

void remove_member(Value& map, const std::string& key) {
  std::erase_if(map.items, [&key](const Value& member) { return member.key == key; });
}

// In its short or its long form.
std::optional<std::string> stated_type(const Value& value, std::string_view type_key) {
  const Value* type = value.kind == Value::Kind::scalar ? &value : value.find(type_key);
  return type == nullptr ? std::nullopt : std::optional(lower_case(type->text));
}

void merge(Value& base, Value changes, const Maps& maps) {
  if (const Shape* type = short_form_beside(maps, ""); type != nullptr && type->selects) {
    const auto old_type = stated_type(base, type->key);
    const auto new_type = stated_type(changes, type->key);
    if (old_type && new_type && old_type != new_type) base = {.key = changes.key};
    if (new_type && base.kind == Value::Kind::map) open_up(changes, maps, "", changes.origin);
  }
  if (changes.kind != Value::Kind::map) {
    base = std::move(changes);
    return;
  }
  open_up(base, maps, changes.items.empty() ? "" : changes.items.front().key, changes.origin);
  for (Value& member : changes.items) {
    const std::string key = member.key;
    if (member.kind == Value::Kind::null) {
      remove_member(base, key);
      continue;
    }
    if (base.find(key) == nullptr) base.items.push_back({.key = key});
    merge(*base.find(key), std::move(member), maps_within(maps, key));
  }
}

// The entry of `steps` that has this name, or else this number.
Value& step_called(Value& steps, const std::string& which, const Origin& origin) {
  for (Value& step : steps.items) {
    const Value* name = step.find("name");
    if (name != nullptr && name->text == which) return step;
  }
  const auto number = parse_integer(which);
  if (number && *number >= 0 && *number < std::ssize(steps.items)) return steps.items[*number];
  throw bad_input("{}: there is no step {}\n  give a step's name, or its number counting from 0",
                  origin.name, excerpt(which));
}

std::vector<std::string> split_key(const std::string& key) {
  std::vector<std::string> parts(1);
  for (const char letter : key) {
    if (letter == '.') {
      parts.emplace_back();
    } else if (letter != ' ') {
      parts.back() += letter;
    }
  }
  return parts;
}

}  // namespace

void apply_override(Value& document, const std::string& assignment, const Shape& shape) {
  constexpr std::size_t most_parts = 8;
  const Origin origin{.name = "--set " + excerpt(assignment), .has_lines = false};
  const std::size_t equals = assignment.find('=');
  const std::vector<std::string> parts = split_key(assignment.substr(0, equals));
  if (equals == std::string::npos || equals + 1 == assignment.size() || parts.size() > most_parts ||
      std::ranges::count(parts, std::string()) > 0) {
    throw bad_input("{}: expected KEY=VALUE, such as solver.rtol=1e-10", origin.name);
  }
  const std::string text = assignment.substr(equals + 1);
  Value value = parse_yaml(text, origin);
  const bool removes = text == "null";

  Value* parent = &document;
  Maps maps = maps_of(shape);
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    if (parent->find(parts[i]) == nullptr) {
      if (removes) return;
      parent->items.push_back({.key = parts[i]});
    }
    parent = parent->find(parts[i]);
    maps = maps_within(maps, parts[i]);
    if (parts[i] == "steps" && parent->kind == Value::Kind::list) {
      parent = &step_called(*parent, parts[++i], origin);
      if (i + 1 == parts.size()) {
        throw bad_input("{}: name a key of the step, as in steps.0.repeat=2", origin.name);
      }
    }
    open_up(*parent, maps, parts[i + 1], value.origin);
  }
  value.key = parts.back();
  remove_member(*parent, value.key);
  if (!removes) parent->items.push_back(std::move(value));
}

void merge_into(Value& document, Value changes, const Shape& shape) {
  merge(document, std::move(changes), maps_of(shape));
}

}  // namespace echelon::keys
