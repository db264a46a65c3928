#include "io/case/checkpoint_keys.hpp"

#include <algorithm>
#include <cmath>

#include "options/settings/names.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

namespace fs = std::filesystem;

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

bool is_off(const std::optional<Field>& field) {
  return !field || (field->is_scalar() && field->match({"false"}));
}

fs::path placed(fs::path directory, const CaseRequest& request) {
  if (request.output_directory.empty()) return directory;
  directory = directory.lexically_normal();
  const fs::path name = (directory.has_filename() ? directory : directory.parent_path()).filename();
  const bool unnamed = name.empty() || name == "." || name == "..";
  return request.output_directory / (unnamed ? "checkpoints" : name);
}

CheckpointOptions read_checkpoint(const Field& field, const CaseRequest& request) {
  CheckpointOptions options{.directory = request.file.stem().concat(".checkpoints")};
  if (!field.is_map() && !(field.is_scalar() && field.match({"true"}))) {
    throw field.expected("off, on, or a map such as {directory: checkpoints, every: 10min}");
  }
  if (field.is_map()) field.allow_keys({"directory", "every", "keep", "engine", "wait"});
  if (const auto f = field.find("directory")) options.directory = f->path();
  if (const auto f = field.find("every")) options.every = read_interval(*f);
  if (const auto f = field.find("keep")) options.keep = f->integer(1);
  if (const auto f = field.find("engine")) options.engine = f->choice(engine_names);
  if (const auto f = field.find("wait")) options.wait = f->flag();
  options.directory = placed(options.directory, request);
  return options;
}

}  // namespace

std::optional<CheckpointOptions> read_checkpoint_keys(const Field& top,
                                                      const CaseRequest& request) {
  constexpr std::string_view advice = "add a line such as `checkpoint: {directory: checkpoints}`";
  const std::optional<Field> checkpoint = top.find("checkpoint");
  const std::optional<Field> restart = top.find("restart");
  const std::optional<Field> stop_after = top.find("stop_after");
  const Restart how = restart ? restart->choice(restart_names) : Restart::automatic;
  if (!checkpoint || is_off(checkpoint)) {
    if (stop_after && !is_off(stop_after)) {
      throw stop_after->error(
          fmt::format("needs `checkpoint`, or the work would be lost\n  {}", advice));
    }
    if (restart && how == Restart::required) {
      throw restart->error(fmt::format("is `required`, which needs `checkpoint`\n  {}", advice));
    }
    return std::nullopt;
  }
  CheckpointOptions options = read_checkpoint(*checkpoint, request);
  options.restart = how;
  if (stop_after && !is_off(stop_after)) options.stop_after = read_interval(*stop_after);
  return options;
}

std::string to_text(const Interval& interval) {
  if (interval.iterations) return std::to_string(*interval.iterations);
  if (!interval.seconds) return "off";
  std::string digits = fmt::format("{:.9f}", std::max(*interval.seconds, 1e-9));
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits + "s";
}

}  // namespace echelon
