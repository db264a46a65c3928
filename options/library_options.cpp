#include "options/library_options.hpp"

#include "options/keys/case_keys.hpp"
#include "options/keys/engine_keys.hpp"
#include "options/keys/step_keys.hpp"
#include "options/table/edits.hpp"

namespace echelon {

Value merged_options(Value base, std::string_view yaml) {
  const Origin origin{.name = "options", .has_lines = yaml.find('\n') != std::string_view::npos};
  Value changes = parse_yaml(std::string(yaml), origin);
  if (changes.kind == Value::Kind::null) return base;
  if (changes.kind != Value::Kind::map) {
    throw changes.error(
        "expected keys, such as `solver: {method: cg}`, with a space after each colon");
  }
  keys::merge_into(base, std::move(changes), keys::case_shape());
  return base;
}

LibraryOptions read_options(const Value& options) {
  Value document = options;
  if (document.kind == Value::Kind::null) document.kind = Value::Kind::map;
  if (document.find("operation") == nullptr) {
    document.items.push_back({.kind = Value::Kind::scalar, .key = "operation", .text = "solve"});
  }
  const Field top(document, "", Caller::library);
  keys::refuse_unknown_keys(top);
  EngineOptions engine;
  keys::engine_keys(engine).read_own_keys(top);
  Step step;
  keys::step_keys(step, engine.precision).read_own_keys(top);

  return {.computation = step,
          .engine = engine,
          .block_size_given = step.block_size_given,
          .null_space_given = top.find("nullspace").has_value()};
}

}  // namespace echelon
