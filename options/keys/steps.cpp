#include "options/keys/steps.hpp"

#include <algorithm>

#include "options/keys/solver_keys.hpp"
#include "options/keys/step_keys.hpp"
#include "options/settings/names.hpp"

namespace echelon::keys {
namespace {

// It becomes one part of a path in the result file.
void check_name(const Field& field, const std::string& name) {
  constexpr std::size_t longest_name = 200;
  if (name != printable(name) || name.find_first_of("/\n") != std::string::npos || name == "." ||
      name == ".." || name.size() > longest_name) {
    throw field.expected(
        fmt::format("a name of at most {} bytes, without `/` or control characters, and other "
                    "than `.` and `..`",
                    longest_name),
        "it names a group in the result file");
  }
}

OptionTable entry_keys(Step& step, Precision precision) {
  const OptionTable name{
      Option("name", step.name, text("a name"), "Keeps the step's result under this name")
          .then([&step](const Field& field, const Field&) { check_name(field, step.name); })
          .stated_if([&step] { return !step.name.empty(); }),
  };
  return name + step_keys(step, precision);
}

Shape entry_shape() {
  Step step;
  Shape shape = entry_keys(step, {}).shape();
  for (Shape& member : shape.parts) member.required = false;  // it may be inherited
  return shape;
}

void inherit(Value& map, const Value& member) {
  if (map.find(member.key) == nullptr) map.items.push_back(member);
}

// Key by key, so that one step can change the method and keep the tolerance.
void inherit_solver(Value& own, const Value& from_top) {
  if (own.kind == Value::Kind::null) own.kind = Value::Kind::map;
  if (own.kind != Value::Kind::map) return;
  Step probe;
  const OptionTable table = solver_keys(probe, {});
  table.select(Field(own, "solver"));
  for (const Value& setting : from_top.items) {
    if (table.applies(setting.key)) inherit(own, setting);
  }
}

Value with_inherited(Value entry, const Value& top) {
  if (const Value* operation = top.find("operation")) inherit(entry, *operation);
  Step probe;
  const OptionTable table = step_keys(probe, {});
  table.select(Field(entry, ""));
  for (const std::string_view key : table.key_names()) {
    const Value* member = top.find(key);
    if (member == nullptr || !table.applies(key)) continue;
    inherit(entry, *member);
    if (key == "solver" && member->kind == Value::Kind::map)
      inherit_solver(*entry.find(key), *member);
  }
  return entry;
}

void refuse_taken_name(const Field& map, const Step& step, const std::vector<Step>& earlier) {
  const auto field = map.find("name");
  if (!field) return;
  const auto same = std::ranges::find(earlier, step.name, &Step::name);
  if (same == earlier.end()) return;
  throw field->error(fmt::format("is also that of steps[{}]\n  give each step a name of its own",
                                 same - earlier.begin()));
}

void refuse_keys_of_no_step(const Field& top, const std::vector<Step>& steps) {
  Step probe;
  const OptionTable table = step_keys(probe, {});
  for (const std::string_view key : table.key_names()) {
    const auto field = top.find(key);
    const auto takes_it = [&](const Step& step) {
      probe.operation = step.operation;
      return table.applies(key);
    };
    if (!field || std::ranges::any_of(steps, takes_it)) continue;
    throw field->error("applies to the operation of none of the steps\n  remove it");
  }
}

void read_entries(const Field& list, const Field& top, Case& settings) {
  for (const Field& entry : list.items()) {
    if (!entry.is_map()) throw entry.expected("a map, such as {operation: spmv, vector: ones}");
    Step step;
    const OptionTable table = entry_keys(step, settings.precision);
    table.refuse_other_keys(entry);
    try {
      const Value whole = with_inherited(entry.value(), top.value());
      const Field map(whole, "");
      table.read_own_keys(map);
      refuse_taken_name(map, step, settings.steps);
      if (settings.steps.empty()) refuse_previous(map, step);
    } catch (const Error& error) {
      throw error.at(fmt::format("steps[{}]", settings.steps.size()));
    }
    settings.steps.push_back(std::move(step));
  }
  refuse_keys_of_no_step(top, settings.steps);
}

}  // namespace

OptionTable steps_key(Case& settings) {
  const Binding list{[&settings](const Field&) { settings.has_steps = true; },
                     [&settings] {
                       Value entries{.kind = Value::Kind::list};
                       for (const Step& step : settings.steps)
                         entries.items.push_back(resolved_entry(step));
                       return entries;
                     },
                     [] { return list_shape(named_shape("step", entry_shape)); }};
  return {
      Option("steps", list, "Operations that run in order")
          .case_only("make one solver for each operation, and call them in turn")
          .then([&settings](const Field& field, const Field& top) {
            read_entries(field, top, settings);
          }),
  };
}

// The precision bears only on reading.
Value resolved_entry(Step step) { return entry_keys(step, {}).write(); }

void refuse_previous(const Field& map, const Step& step) {
  const auto refuse = [&](std::string_view key) {
    throw map.require(key, "").error(
        "is `previous`, but no step comes before this one\n"
        "  give it a vector; `previous` is for the later entries of `steps`");
  };
  if (is_previous(step.input)) refuse(input_key(step.operation));
  if (step.initial_guess && is_previous(*step.initial_guess)) refuse("initial_guess");
  if (step.null_vectors_are_previous()) refuse("nullspace");
}

}  // namespace echelon::keys
