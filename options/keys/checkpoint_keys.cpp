#include "options/keys/checkpoint_keys.hpp"

#include <algorithm>
#include <cmath>

#include "options/settings/names.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon::keys {
namespace {

constexpr auto units =
    std::to_array<Named<double>>({{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}, {"ms", 0.001}});

// Numbers with units, the largest unit first: 30s, 1.5h, 3h50min.
std::optional<double> parse_seconds(std::string text) {
  std::erase(text, ' ');
  double seconds = 0;
  const auto* unit = units.begin();
  for (std::string_view rest = text; !rest.empty(); ++unit) {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789."));
    rest.remove_prefix(digits.size());
    const std::string_view word = rest.substr(0, rest.find_first_of("0123456789."));
    rest.remove_prefix(word.size());
    const std::optional<double> number = parse_real(digits);
    unit = std::ranges::find(unit, units.end(), word, &Named<double>::first);
    if (!number || unit == units.end()) return std::nullopt;
    seconds += *number * unit->second;
  }
  return seconds > 0 && std::isfinite(seconds) ? std::optional(seconds) : std::nullopt;
}

Interval read_interval(const Field& field) {
  constexpr std::string_view wanted =
      "a number of iterations, at least 1, or a time such as 30s, 10min or 3h50min";
  const std::string text = field.text(wanted);
  if (const auto count = parse_integer(text); count && *count >= 1) return {.iterations = count};
  if (const auto seconds = parse_seconds(text)) return {.seconds = seconds};
  throw field.expected(wanted, "the units of time are d, h, min, s and ms");
}

std::string interval_text(const Interval& interval) {
  if (interval.iterations) return std::to_string(*interval.iterations);
  if (!interval.seconds) return "off";
  std::string digits = fmt::format("{:.9f}", std::max(*interval.seconds, 1e-9));
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits + "s";
}

Form<Interval> interval_form() {
  return {read_interval,
          [](const Interval& interval) { return scalar_value(interval_text(interval)); },
          either({integer(1).shape, {.kind = Shape::Kind::text}})};
}

OptionTable saving_keys(CheckpointOptions& options) {
  return {
      Option("directory", options.directory, file_name(),
             "The folder, CASE.checkpoints by default"),
      Option("every", options.every, interval_form(),
             "Iterations or a time between two checkpoints"),
      Option("keep", options.keep, integer(1), "How many of the newest stay"),
      Option("engine", options.engine, choice(engine_names), "What writes them"),
      Option("wait", options.wait, flag(), "The solver stands still until each is on disk"),
  };
}

Binding checkpoint_value(std::optional<CheckpointOptions>& checkpoint) {
  return {
      [&checkpoint](const Field& field) {
        if (field.match({"false"})) return;
        if (!field.is_map() && !field.match({"true"})) {
          throw field.expected("off, on, or a map such as {directory: checkpoints, every: 10min}");
        }
        CheckpointOptions& options = checkpoint.emplace();
        if (field.is_map()) saving_keys(options).read(field);
      },
      [&checkpoint]() -> std::optional<Value> {
        if (!checkpoint) return std::nullopt;
        return saving_keys(*checkpoint).write();
      },
      [] {
        CheckpointOptions options;
        return either({flag().shape, saving_keys(options).shape()});
      }};
}

Error without_checkpoint(const Field& field, std::string_view problem) {
  return field.error(
      fmt::format("{}\n  add a line such as `checkpoint: {{directory: checkpoints}}`", problem));
}

Binding restart_value(std::optional<CheckpointOptions>& checkpoint) {
  return {[&checkpoint](const Field& field) {
            const Restart restart = field.choice(restart_names);
            if (checkpoint) {
              checkpoint->restart = restart;
            } else if (restart == Restart::required) {
              throw without_checkpoint(field, "is `required`, which needs `checkpoint`");
            }
          },
          [&checkpoint] {
            return choice(restart_names).write(checkpoint.value_or(CheckpointOptions{}).restart);
          },
          [] { return choice(restart_names).shape; }};
}

Binding stop_value(std::optional<CheckpointOptions>& checkpoint) {
  return {[&checkpoint](const Field& field) {
            if (field.match({"false"})) return;
            if (!checkpoint)
              throw without_checkpoint(field, "needs `checkpoint`, or the work would be lost");
            checkpoint->stop_after = read_interval(field);
          },
          [&checkpoint] {
            return interval_form().write(checkpoint.value_or(CheckpointOptions{}).stop_after);
          },
          [] {
            return either({word_shape({"false"}), interval_form().shape});
          }};
}

}  // namespace

OptionTable checkpoint_keys(std::optional<CheckpointOptions>& checkpoint) {
  constexpr std::string_view no_checkpoints =
      "the library keeps no checkpoints: pass a saved iterate to echelon_solve as the guess";
  const auto is_on = [&checkpoint] { return checkpoint.has_value(); };
  return {
      Option("checkpoint", checkpoint_value(checkpoint), "Save the work as it goes")
          .case_only(no_checkpoints),
      Option("restart", restart_value(checkpoint), "Whether to go on from a checkpoint")
          .case_only("it is for checkpoints, which the library does not keep; the length of a "
                     "GMRES cycle is `solver.restart`")
          .stated_if(is_on),
      Option("stop_after", stop_value(checkpoint),
             "Iterations or a time, such as 3h50min, until exit 75")
          .case_only(
              "set `solver.max_iterations`, or cancel from the callback of echelon_set_progress")
          .stated_if(is_on),
  };
}

}  // namespace echelon::keys
