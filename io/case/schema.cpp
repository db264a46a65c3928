#include "io/case/schema.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "options/keys/solver_keys.hpp"
#include "options/keys/steps.hpp"
#include "options/settings/names.hpp"
#include "solvers/generators/generators.hpp"

namespace echelon {
namespace {

using Schema = nlohmann::ordered_json;

// Readers of YAML disagree on whether 1e-8 and 10_000 are numbers or text.
constexpr const char* number_pattern = "^[-+]?[0-9_.]*[0-9][0-9_.]*([eEdD][-+]?[0-9]+)?$";

Schema described(const char* description, Schema schema) {
  schema["description"] = description;
  return schema;
}

Schema any_of(std::initializer_list<Schema> forms) {
  return {{"anyOf", std::vector<Schema>(forms)}};
}

Schema map_of(const Schema& properties, const Words& required = {}) {
  Schema map = {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
  if (!required.empty()) map["required"] = required;
  return map;
}

Schema list_of(const Schema& item) { return {{"type", "array"}, {"minItems", 1}, {"items", item}}; }
Schema some_text() { return {{"type", "string"}, {"minLength", 1}}; }
Schema defined(std::string_view name) { return {{"$ref", fmt::format("#/definitions/{}", name)}}; }

Schema at_least(const char* type, int least) {
  return {
      {"type", Schema::array({type, "string"})}, {"minimum", least}, {"pattern", number_pattern}};
}

Schema fraction() {
  Schema number = at_least("number", 0);
  number["exclusiveMaximum"] = 1;
  return number;
}

Schema one_word_of(const Words& words) {
  Schema values = Schema::array();
  for (const std::string_view word : words) {
    values.push_back(word);
    if (word == "true") values.insert(values.end(), {true, "yes", "on"});
    if (word == "false") values.insert(values.end(), {false, "no", "off"});
  }
  return {{"enum", values}};
}

template <class Names>
Schema choice_in(const Names& names) {
  return one_word_of(Field::words_of(names));
}

Schema true_or_false() { return one_word_of({"true", "false"}); }

Schema table_row() { return list_of({{"type", Schema::array({"number", "string"})}}); }

// In text it is a column's number.
Schema path_in_file() { return any_of({some_text(), at_least("integer", 1)}); }

Schema matrix_schema() {
  Words kinds;
  for (const GeneratorInfo& generator : generators()) kinds.push_back(generator.kind);
  Schema shape = list_of(at_least("integer", 1));
  shape["minItems"] = 2;
  shape["maxItems"] = 2;
  return any_of({some_text(), list_of(table_row()),
                 map_of({{"file", some_text()},
                         {"path", some_text()},
                         {"pointers", some_text()},
                         {"indices", some_text()},
                         {"values", some_text()},
                         {"format", one_word_of({"csr", "csc"})},
                         {"shape", shape},
                         {"scalar", choice_in(stored_scalar_names)},
                         {"symmetry", choice_in(stated_symmetry_names)}},
                        {"file"}),
                 map_of({{"generate", one_word_of(kinds)}, {"size", at_least("integer", 1)}},
                        {"generate", "size"})});
}

Schema stored_vectors_schema() {
  return any_of({some_text(), table_row(), list_of(table_row()),
                 map_of({{"file", some_text()},
                         {"path", path_in_file()},
                         {"scalar", choice_in(stored_scalar_names)}},
                        {"file"})});
}

Schema vectors_schema() {
  return any_of({choice_in(vector_names), stored_vectors_schema(),
                 map_of({{"random", at_least("integer", 0)}, {"columns", at_least("integer", 1)}},
                        {"random"})});
}

// A form for each type, with the options that the parser gives it.
Schema preconditioner_schema() {
  const Schema options = {{"scope", choice_in(scope_names)},
                          {"ordering", choice_in(ordering_names)},
                          {"equilibrate", choice_in(flag_or_auto_names)},
                          {"matching", true_or_false()},
                          {"fill", at_least("number", 0)},
                          {"drop", fraction()},
                          {"degree", at_least("integer", 1)},
                          {"block_size", at_least("integer", 1)},
                          {"near_nullspace", stored_vectors_schema()},
                          {"aggregation", choice_in(aggregation_names)},
                          {"cycle", choice_in(cycle_names)},
                          {"sweeps", at_least("integer", 1)},
                          {"mixed_precision", true_or_false()},
                          {"matrix", matrix_schema()}};
  Schema forms = any_of({choice_in(preconditioner_names)});
  for (const auto& [name, kind] : preconditioner_names) {
    Schema properties = {{"type", one_word_of({name})}};
    for (const std::string_view option : option_keys(kind)) {
      const std::string key(option);
      properties[key] = options.value(key, Schema::object());
    }
    forms["anyOf"].push_back(map_of(properties, {"type"}));
  }
  return forms;
}

Schema solver_schema() {
  return map_of(
      {{"method", described("The Krylov method", choice_in(method_names))},
       {"preconditioner", described("A name, or a type with options", preconditioner_schema())},
       {"accuracy", described("The largest estimated error, relative to the answer's largest entry",
                              any_of({one_word_of({"false"}), fraction()}))},
       {"rtol", described("Ends at |b - Ax| <= max(rtol |b|, atol)", fraction())},
       {"atol", described("The absolute tolerance", at_least("number", 0))},
       {"max_iterations", described("The limit", at_least("integer", 0))},
       {"restart", described("The length of a GMRES cycle", at_least("integer", 1))}});
}

Schema step_properties() {
  const auto vectors = [](const char* description) {
    return described(description, any_of({defined("vectors")}));
  };
  return {{"matrix", described("A file, a model problem or dense rows", matrix_schema())},
          {"operation", described("What to compute", choice_in(operation_names))},
          {"rhs", vectors("The right-hand sides of solve and trisolve")},
          {"vector", vectors("What spmv multiplies")},
          {"initial_guess", vectors("Where a solve starts")},
          {"nullspace", described("The null space of a singular matrix",
                                  any_of({choice_in(null_space_names), defined("vectors")}))},
          {"triangle", described("The side of the stored matrix", choice_in(triangle_names))},
          {"extract", described("Ignore the other side", true_or_false())},
          {"unit_diagonal", described("Take the diagonal as ones", true_or_false())},
          {"transpose", described("Use the transposed matrix", choice_in(transpose_names))},
          {"repeat", described("Runs on one set-up, for timing", at_least("integer", 1))},
          {"solver", described("The settings of solve", solver_schema())}};
}

Schema run_properties() {
  const Schema interval = any_of({at_least("integer", 1), some_text()});
  const Schema names = any_of({some_text(), list_of(some_text())});
  const Schema cuda = map_of({{"kernels", choice_in(cuda_kernel_names)},
                              {"collectives", choice_in(collectives_names)},
                              {"graphs", true_or_false()},
                              {"timeout", at_least("integer", 1)}});
  const Schema validation =
      map_of({{"direct", choice_in(flag_or_auto_names)}, {"tolerance", at_least("number", 0)}});
  const Schema checkpoint = map_of({{"directory", some_text()},
                                    {"every", interval},
                                    {"keep", at_least("integer", 1)},
                                    {"engine", choice_in(engine_names)},
                                    {"wait", true_or_false()}});
  const Schema ucx = map_of({{"tls", names},
                             {"net_devices", names},
                             {"rndv_threshold", any_of({at_least("integer", 0), some_text()})}});
  return {
      {"steps", described("Operations that run in order", list_of(defined("step")))},
      {"precision", described("Of the arithmetic", choice_in(precision_names))},
      {"backend", described("CPUs or GPUs", choice_in(backend_names))},
      {"cuda", described("The settings of the GPU back end", cuda)},
      {"partition", described("How ranks share the rows", choice_in(partition_names))},
      {"reorder", described("How rows are renumbered", choice_in(reorder_names))},
      {"validate", described("Check the result", any_of({true_or_false(), validation}))},
      {"output", described("The result file", some_text())},
      {"report", described("The JSON report, beside the output by default", some_text())},
      {"checkpoint", described("Save the work as it goes", any_of({true_or_false(), checkpoint}))},
      {"restart", described("Whether to go on from a checkpoint", choice_in(restart_names))},
      {"stop_after", described("Iterations or a time, such as 3h50min, until exit 75",
                               any_of({one_word_of({"false"}), interval}))},
      {"ucx", described("UCX's settings, unless the environment has them", ucx)}};
}

Schema whole_schema() {
  Schema top = step_properties();
  top.update(run_properties());
  Schema step = {{"name", described("Keeps the step's result under this name", some_text())}};
  for (const std::string_view key : operation_keys()) {
    step[std::string(key)] = {{"$ref", fmt::format("#/properties/{}", key)}};
  }
  Schema schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                   {"title", "An Echelon case"}};
  schema.update(map_of(top));
  schema["if"] = {{"required", Words{"steps"}}};
  schema["else"] = {{"required", Words{"matrix", "operation"}}};
  schema["definitions"] = {{"vectors", vectors_schema()}, {"step", map_of(step)}};
  return schema;
}

using WordsByKey = std::map<std::string, std::vector<std::string>>;

void collect_keys(const Schema& root, const Schema& schema, const std::string& key,
                  WordsByKey& found) {
  if (schema.contains("$ref")) {
    const Schema::json_pointer place(schema["$ref"].get<std::string>().substr(1));
    collect_keys(root, root[place], key, found);
  }
  for (const Schema& form : schema.value("anyOf", Schema())) collect_keys(root, form, key, found);
  for (const Schema& word : schema.value("enum", Schema())) {
    const bool synonym = word == "yes" || word == "no" || word == "on" || word == "off";
    if (word.is_string() && !synonym) found[key].push_back(word.get<std::string>());
  }
  if (!schema.contains("properties")) return;
  for (const auto& [name, member] : schema["properties"].items()) {
    const std::string inner = key.empty() ? name : fmt::format("{}.{}", key, name);
    if (found.try_emplace(inner).second || name == "type") collect_keys(root, member, inner, found);
  }
}

}  // namespace

std::string case_schema() { return whole_schema().dump(1) + '\n'; }

std::vector<SettableKey> settable_keys() {
  const Schema schema = whole_schema();
  WordsByKey found;
  collect_keys(schema, schema, "", found);
  std::vector<SettableKey> keys;
  keys.reserve(found.size());
  for (const auto& [name, words] : found) keys.push_back({name, words});
  return keys;
}

}  // namespace echelon
