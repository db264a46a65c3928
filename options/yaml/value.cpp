#include "options/yaml/value.hpp"

#include <algorithm>
#include <utility>

#include "base/user_text.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

// The member of a key's long form that its short form stands for; empty if there is none.
std::string_view short_form_member(std::string_view key) {
  if (key == "matrix" || key == "rhs" || key == "vector" || key == "initial_guess" ||
      key == "near_nullspace") {
    return "file";
  }
  return key == "preconditioner" ? "type" : "";
}

// `matrix: a.h5` with `matrix.path=/A` keeps the file. Any other value makes way.
void open_up(Value& value, const std::shared_ptr<const Origin>& origin) {
  if (value.kind == Value::Kind::map) return;
  Value map{.kind = Value::Kind::map, .key = value.key, .origin = origin};
  if (value.kind == Value::Kind::scalar && !short_form_member(value.key).empty()) {
    value.key = short_form_member(value.key);
    map.items.push_back(std::move(value));
  }
  value = std::move(map);
}

// The `type` that a value states, in its short or its long form.
std::optional<std::string> stated_type(const Value& value) {
  const Value* type = value.kind == Value::Kind::scalar ? &value : value.find("type");
  return type == nullptr ? std::nullopt : std::optional(lower_case(type->text));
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

void merge_into(Value& base, Value changes) {
  if (short_form_member(changes.key) == "type") {
    const auto old_type = stated_type(base);
    const auto new_type = stated_type(changes);
    if (old_type && new_type && old_type != new_type) base = {.key = changes.key};
    if (new_type && base.kind == Value::Kind::map) open_up(changes, changes.origin);
  }
  if (changes.kind != Value::Kind::map) {
    base = std::move(changes);
    return;
  }
  open_up(base, changes.origin);
  for (Value& member : changes.items) {
    if (member.kind == Value::Kind::null) {
      std::erase_if(base.items, [&](const Value& old) { return old.key == member.key; });
      continue;
    }
    if (base.find(member.key) == nullptr) base.items.push_back({.key = member.key});
    Value& old = *base.find(member.key);
    merge_into(old, std::move(member));
  }
}

void apply_override(Value& document, const std::string& assignment) {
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
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    if (parent->find(parts[i]) == nullptr) {
      if (removes) return;
      parent->items.push_back({.key = parts[i]});
    }
    parent = parent->find(parts[i]);
    if (parts[i] == "steps" && parent->kind == Value::Kind::list) {
      parent = &step_called(*parent, parts[++i], origin);
      if (i + 1 == parts.size()) {
        throw bad_input("{}: name a key of the step, as in steps.0.repeat=2", origin.name);
      }
    }
    open_up(*parent, value.origin);
  }
  value.key = parts.back();
  std::erase_if(parent->items, [&](const Value& member) { return member.key == value.key; });
  if (!removes) parent->items.push_back(std::move(value));
}

}  // namespace echelon
