#include "app/report/saved_run.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace echelon::page {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* which_file = "give the .report.json file that `echelon run` wrote";

// An absent key leaves the value as it is.
template <class T>
void take(const Json& object, const char* key, T& value) {
  if (!object.contains(key)) return;
  try {
    object[key].get_to(value);
  } catch (const Json::exception&) {
    throw bad_input("`{}` has the wrong type\n  {}", key, which_file);
  }
}

double measured(const Json& number, const char* key) {
  if (number.is_null()) return std::numeric_limits<double>::quiet_NaN();
  if (number.is_number() && number.get<double>() >= 0) return number.get<double>();
  throw bad_input("`{}` holds something other than a number of at least 0\n  {}", key, which_file);
}

void take(const Json& object, const char* key, double& value) {
  if (object.contains(key)) value = measured(object[key], key);
}

// Null if it is absent. Nothing is copied, since copying recurses as deep as the file nests.
const Json& member(const Json& object, const char* key, Json::value_t type) {
  static const Json nothing;
  if (!object.contains(key)) return nothing;
  if (object[key].type() == type) return object[key];
  throw bad_input("`{}` has the wrong type\n  {}", key, which_file);
}

void take(const Json& object, const char* key, std::vector<double>& values) {
  const Json& list = member(object, key, Json::value_t::array);
  values.reserve(list.size());
  for (const Json& number : list) values.push_back(measured(number, key));
}

SavedStep read_saved_step(const Json& json) {
  SavedStep step;
  take(json, "name", step.name);
  take(json, "operation", step.operation);
  take(json, "rows", step.rows);
  take(json, "columns", step.columns);
  take(json, "nonzeros", step.nonzeros);
  take(json, "matrix_hash", step.matrix_hash);
  take(json, "method", step.solver);
  take(json, "settings", step.solver);
  take(json, "iterations", step.iterations);
  take(json, "resumed_from", step.resumed_from);
  take(json, "relative_residual", step.relative_residual);
  if (json.contains("estimated_error"))
    take(json, "estimated_error", step.estimated_error.emplace());
  take(json, "singular", step.singular);
  if (const Json& factor = member(json, "factor", Json::value_t::object); !factor.is_null()) {
    take(factor, "nonzeros", step.factor_nonzeros);
    take(factor, "flops", step.factor_flops);
  }
  take(json, "residual_history", step.history);
  take(json, "result_hash", step.hash);
  if (const Json& validation = member(json, "validation", Json::value_t::object);
      !validation.is_null()) {
    take(validation, "passed", step.passed.emplace());
    take(validation, "backward_error", step.backward_error);
  }
  const Json& seconds = member(json, "seconds", Json::value_t::object);
  const Json& loads = member(json, "phases", Json::value_t::object);
  take(seconds, "fastest_repeat", step.fastest_repeat);
  take(json, "gigabytes_per_second", step.phases[run_phase].gigabytes_per_second);
  for (std::size_t i = 0; i < phase_names.size(); ++i) {
    SavedPhase& phase = step.phases.at(i);
    take(seconds, phase_names.at(i), phase.seconds);
    const Json& load = member(loads, phase_names.at(i), Json::value_t::object);
    take(load, "busy_seconds", phase.busy_seconds);
    take(load, "imbalance", phase.imbalance);
    take(load, "gigabytes_per_second", phase.gigabytes_per_second);
  }
  return step;
}

Json parse_report(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  stream.peek();  // a folder opens, and fails only here
  if (stream.fail()) throw bad_input("cannot read: {}\n  {}", std::strerror(errno), which_file);
  try {
    return Json::parse(stream);
  } catch (const Json::parse_error& error) {
    throw bad_input("not JSON, at byte {}\n  {}", error.byte, which_file);
  } catch (const Json::out_of_range&) {
    throw bad_input("it holds a number that is too large\n  {}", which_file);
  }
}

SavedRun read_saved_run(const fs::path& file) {
  const Json json = parse_report(file);
  if (!json.contains("format_version") || !json.contains("status") || !json.contains("steps")) {
    throw bad_input("not the report of a run\n  {}", which_file);
  }
  if (json["format_version"] != 1) {
    throw bad_input("its `format_version` is not 1\n  use the Echelon that wrote it");
  }
  SavedRun run;
  take(json, "status", run.status);
  take(json, "message", run.message);
  take(json, "echelon_version", run.version);
  take(json, "ranks", run.ranks);
  take(json, "threads", run.threads);
  take(json, "backend", run.backend);
  take(json, "device", run.device);
  take(json, "kernels", run.kernels);
  take(json, "precision", run.precision);
  take(json, "transport", run.transport);
  take(json, "peak_memory_bytes", run.peak_memory_bytes);
  take(json, "notices", run.notices);
  std::ranges::transform(member(json, "steps", Json::value_t::array), std::back_inserter(run.steps),
                         read_saved_step);
  return run;
}

std::string label_among(const fs::path& file, const std::vector<fs::path>& files) {
  const auto all_share = [&](auto part) {
    return std::ranges::all_of(files,
                               [&](const fs::path& other) { return part(other) == part(file); });
  };
  if (all_share([](const fs::path& path) { return path.parent_path(); })) {
    const fs::path stem = file.stem();
    return stem.extension() == ".report" ? stem.stem() : stem;
  }
  const bool one_name = all_share([](const fs::path& path) { return path.filename(); });
  return one_name && file.has_parent_path() ? file.parent_path() : file;
}

}  // namespace

std::vector<SavedRun> read_saved_runs(const std::vector<fs::path>& files) {
  std::vector<SavedRun> runs;
  for (const fs::path& file : files) {
    try {
      runs.push_back(read_saved_run(file));
    } catch (const Error& error) {
      throw error.at(file.string());
    }
    runs.back().label = label_among(file, files);
  }
  return runs;
}

}  // namespace echelon::page
