#include "options/keys/steps.hpp"

#include <algorithm>

#include "options/keys/solver_keys.hpp"
#include "options/settings/names.hpp"

namespace echelon {
namespace {

constexpr std::size_t longest_name = 200;

// The keys that only one operation has.
constexpr auto owners = std::to_array<Named<Operation>>({
    {"triangle", Operation::trisolve},
    {"extract", Operation::trisolve},
    {"unit_diagonal", Operation::trisolve},
    {"solver", Operation::solve},
    {"initial_guess", Operation::solve},
    {"nullspace", Operation::solve},
});

bool applies(std::string_view key, Operation operation) {
  if (key == "rhs" || key == "vector") return key == input_key(operation);
  const auto* owner = std::ranges::find(owners, key, &Named<Operation>::first);
  return owner == owners.end() || owner->second == operation;
}

void inherit(Value& map, const Value& member) {
  if (map.find(member.key) == nullptr) map.items.push_back(member);
}

bool may_restart(const Field& solver) {
  const auto method = solver.find("method");
  return !method || takes_restart(method->choice(method_names));
}

// `solver` is inherited key by key, so that one step can change the method and keep the tolerance.
Value with_inherited(Value step, const Value& top) {
  if (const Value* operation = top.find("operation")) inherit(step, *operation);
  const Operation operation =
      Field(step, "")
          .require("operation", "add `operation:` with spmv, trisolve or solve")
          .choice(operation_names);
  for (const std::string_view key : operation_keys()) {
    const Value* member = top.find(key);
    if (member == nullptr || !applies(key, operation)) continue;
    inherit(step, *member);
    Value& own = *step.find(key);
    if (key != "solver" || member->kind != Value::Kind::map) continue;
    if (own.kind == Value::Kind::null) own.kind = Value::Kind::map;
    if (own.kind != Value::Kind::map) continue;
    const bool restarts = may_restart(Field(own, "solver"));
    for (const Value& setting : member->items) {
      if (restarts || setting.key != "restart") inherit(own, setting);
    }
  }
  return step;
}

// It becomes one part of a path in the result file.
std::string read_name(const Field& field, const std::vector<Step>& earlier) {
  std::string name = field.text("a name");
  if (name != printable(name) || name.find_first_of("/\n") != std::string::npos || name == "." ||
      name == ".." || name.size() > longest_name) {
    throw field.expected(
        fmt::format("a name of at most {} bytes, without `/` or control characters, and other "
                    "than `.` and `..`",
                    longest_name),
        "it names a group in the result file");
  }
  const auto same = std::ranges::find(earlier, name, &Step::name);
  if (same == earlier.end()) return name;
  throw field.error(fmt::format("is also that of steps[{}]\n  give each step a name of its own",
                                same - earlier.begin()));
}

void refuse_previous(const Field& first_step, const Step& step) {
  const auto refuse = [&](std::string_view key) {
    throw first_step.require(key, "").error(
        "is `previous`, but no step comes before this one\n"
        "  give it a vector; `previous` is for the later entries of `steps`");
  };
  if (is_previous(step.input)) refuse(input_key(step.operation));
  if (step.initial_guess && is_previous(*step.initial_guess)) refuse("initial_guess");
  if (step.null_vectors_are_previous()) refuse("nullspace");
}

void refuse_keys_of_no_step(const Field& top, const std::vector<Step>& steps) {
  for (const std::string_view key : operation_keys()) {
    const auto field = top.find(key);
    const auto takes_it = [key](const Step& step) { return applies(key, step.operation); };
    if (!field || std::ranges::any_of(steps, takes_it)) continue;
    throw field->error("applies to the operation of none of the steps\n  remove it");
  }
}

Step read_entry(const Value& entry, const Value& document, const std::vector<Step>& earlier,
                const std::function<Step(const Field&)>& read_step) {
  const Value whole = with_inherited(entry, document);
  const Field field(whole, "");
  Step step = read_step(field);
  if (const auto name = field.find("name")) step.name = read_name(*name, earlier);
  if (earlier.empty()) refuse_previous(field, step);
  return step;
}

}  // namespace

const Words& operation_keys() {
  static const Words keys{"matrix",        "operation", "rhs",     "vector",
                          "initial_guess", "triangle",  "extract", "unit_diagonal",
                          "transpose",     "repeat",    "solver",  "nullspace"};
  return keys;
}

void refuse_keys_of_other_operations(const Field& step, Operation operation) {
  const std::string_view name = name_in(operation_names, operation);
  if (const auto f = step.find(operation == Operation::spmv ? "rhs" : "vector")) {
    throw f->error(fmt::format("does not apply to `operation: {}`\n  call it `{}`", name,
                               input_key(operation)));
  }
  for (const auto& [key, owner] : owners) {
    const auto f = step.find(key);
    if (!f || owner == operation) continue;
    throw f->error(fmt::format("does not apply to `operation: {}`\n  remove it, or use {}", name,
                               name_in(operation_names, owner)));
  }
}

std::vector<Step> read_steps(const Value& document,
                             const std::function<Step(const Field&)>& read_step) {
  const Field top(document, "");
  const auto list = top.find("steps");
  if (!list) {
    const Step step = read_step(top);
    refuse_previous(top, step);
    return {step};
  }
  Words keys = operation_keys();
  keys.insert(keys.begin(), "name");
  std::vector<Step> steps;
  for (const Field& entry : list->items()) {
    if (!entry.is_map()) throw entry.expected("a map, such as {operation: spmv, vector: ones}");
    entry.allow_keys(keys);
    try {
      const Value& value = document.find("steps")->items[steps.size()];
      steps.push_back(read_entry(value, document, steps, read_step));
    } catch (const Error& error) {
      throw error.at(fmt::format("steps[{}]", steps.size()));
    }
  }
  refuse_keys_of_no_step(top, steps);
  return steps;
}

}  // namespace echelon
