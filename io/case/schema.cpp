#include "io/case/schema.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "options/keys/case_keys.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

using keys::Shape;
using Schema = nlohmann::ordered_json;

// Readers of YAML disagree on whether 1e-8 and 10_000 are numbers or text.
constexpr const char* number_pattern = "^[-+]?[0-9_.]*[0-9][0-9_.]*([eEdD][-+]?[0-9]+)?$";

Schema json_number(double number) {
  const auto whole = static_cast<std::int64_t>(number);
  return static_cast<double>(whole) == number ? Schema(whole) : Schema(number);
}

Schema json_scalar(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  const auto number = parse_real(text);
  return number ? json_number(*number) : Schema(text);
}

Schema word_schema(const Words& words) {
  Schema values = Schema::array();
  for (const std::string_view word : words) {
    values.push_back(word);
    if (word == "true") values.insert(values.end(), {true, "yes", "on"});
    if (word == "false") values.insert(values.end(), {false, "no", "off"});
  }
  return {{"enum", values}};
}

Schema number_schema(const Shape& shape) {
  const char* type = shape.kind == Shape::Kind::integer ? "integer" : "number";
  Schema schema = {{"type", Schema::array({type, "string"})}};
  // One without a range is an entry of a matrix, and may be complex.
  if (!shape.least) return schema;
  schema["minimum"] = json_number(*shape.least);
  if (shape.most) schema["maximum"] = json_number(*shape.most);
  if (shape.below) schema["exclusiveMaximum"] = json_number(*shape.below);
  schema["pattern"] = number_pattern;
  return schema;
}

// Named shapes are added to `definitions`.
Schema schema_of(const Shape& shape, Schema& definitions);

Schema map_schema(const Shape& map, Schema& definitions) {
  Schema properties = Schema::object();
  Words required;
  for (const Shape& member : map.parts) {
    Schema schema = schema_of(member, definitions);
    // Whatever stands beside a reference is ignored.
    if (schema.contains("$ref")) schema = {{"anyOf", Schema::array({schema})}};
    schema["description"] = member.help;
    if (!member.default_text.empty()) schema["default"] = json_scalar(member.default_text);
    properties[std::string(member.key)] = schema;
    if (member.required) required.push_back(member.key);
  }
  Schema schema = {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
  if (!required.empty()) schema["required"] = required;
  return schema;
}

Schema reference_to(const Shape& shape, Schema& definitions) {
  const std::string name(shape.name);
  if (!definitions.contains(name)) {
    definitions[name] = nullptr;  // so that a shape which holds itself is made once
    const Schema definition = schema_of(shape.definition(), definitions);
    definitions[name] = definition;
  }
  return {{"$ref", "#/definitions/" + name}};
}

Schema schema_of(const Shape& shape, Schema& definitions) {
  switch (shape.kind) {
    case Shape::Kind::word:
      return word_schema(shape.words);
    case Shape::Kind::integer:
    case Shape::Kind::number:
      return number_schema(shape);
    case Shape::Kind::text:
      return {{"type", "string"}, {"minLength", 1}};
    case Shape::Kind::list: {
      Schema list = {{"type", "array"}, {"items", schema_of(shape.parts.front(), definitions)}};
      if (shape.least) list["minItems"] = json_number(*shape.least);
      if (shape.most) list["maxItems"] = json_number(*shape.most);
      return list;
    }
    case Shape::Kind::map:
      return map_schema(shape, definitions);
    case Shape::Kind::named:
      return reference_to(shape, definitions);
    case Shape::Kind::any_of:
      break;
  }
  Schema forms = Schema::array();
  for (const Shape& form : shape.parts) forms.push_back(schema_of(form, definitions));
  return {{"anyOf", forms}};
}

using WordsByKey = std::map<std::string, std::vector<std::string>>;

// `within` has the named shapes around this one. One that holds itself is followed once more.
void collect_keys(const Shape& shape, const std::string& key, Words within, WordsByKey& found) {
  if (shape.kind == Shape::Kind::list) return;
  if (shape.kind == Shape::Kind::named) {
    within.push_back(shape.name);
    if (std::ranges::count(within, shape.name) <= 2)
      collect_keys(shape.definition(), key, within, found);
    return;
  }
  for (const std::string_view word : shape.words) {
    if (std::ranges::count(found[key], word) == 0) found[key].emplace_back(word);
  }
  for (const Shape& part : shape.parts) {
    std::string inner = key;
    if (shape.kind == Shape::Kind::map) {
      inner += fmt::format("{}{}", key.empty() ? "" : ".", part.key);
      found.try_emplace(inner);
    }
    collect_keys(part, inner, within, found);
  }
}

}  // namespace

std::string case_schema() {
  Schema definitions = Schema::object();
  Schema schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                   {"title", "An Echelon case"}};
  Schema top = schema_of(keys::case_shape(), definitions);
  const Schema without_steps = {{"required", top["required"]}};
  top.erase("required");
  schema.update(top);
  schema["if"] = {{"required", Words{"steps"}}};
  schema["else"] = without_steps;
  schema["definitions"] = definitions;
  return schema.dump(1) + '\n';
}

std::vector<SettableKey> settable_keys() {
  WordsByKey found;
  collect_keys(keys::case_shape(), "", {}, found);
  std::vector<SettableKey> settable;
  settable.reserve(found.size());
  for (const auto& [name, words] : found) settable.push_back({name, words});
  return settable;
}

}  // namespace echelon
