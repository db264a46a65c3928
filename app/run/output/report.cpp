#include "app/run/output/report.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "app/about/version.hpp"
#include "comm/mpi_facts.hpp"
#include "engine/report/step_json.hpp"
#include "options/settings/names.hpp"

namespace echelon {
namespace {

std::string_view status_of(const Report& report) {
  if (!report.failure) return "ok";
  switch (report.failure->code()) {
    case ExitCode::numerical: {
      const bool fell_short =
          !report.steps.empty() && report.steps.back().solve &&
          report.steps.back().solve->outcome.status == SolveStatus::not_converged;
      return fell_short ? "not_converged" : "breakdown";
    }
    case ExitCode::mismatch:
      return "validation_failed";
    case ExitCode::stopped:
      return "stopped";
    default:
      return "error";
  }
}

Json checkpoint_json(const CheckpointReport& checkpoint) {
  Json json;
  json["engine"] = checkpoint.engine;
  json["written"] = checkpoint.written;
  json["failed"] = checkpoint.failed;
  for (const auto& [key, file] :
       {std::pair("resumed", checkpoint.resumed), std::pair("latest", checkpoint.latest)}) {
    if (!file.empty()) json[key] = std::filesystem::absolute(file).string();
  }
  return json;
}

Json done_or_skipped_json(const StepReport& step) {
  if (step.from_earlier_launch.empty()) return step_json(step);
  Json json = Json::parse(step.from_earlier_launch);
  json.erase("name");
  if (!step.name.empty()) json["name"] = step.name;
  json["skipped"] = true;
  return json;
}

}  // namespace

std::string to_json(const Report& report) {
  Json json;
  json["format_version"] = report_format_version;
  json["echelon_version"] = version();
  json["status"] = status_of(report);
  if (report.failure) json["message"] = report.failure->what();
  json["exit_code"] = static_cast<int>(report.failure ? report.failure->code() : ExitCode::ok);
  json["ranks"] = report.ranks;
  if (report.threads) json["threads"] = *report.threads;
  json["transport"] = message_layer().name;
  if (report.device) add_device(json, *report.device, report.steps);
  if (report.precision) json["precision"] = name_in(precision_names, *report.precision);
  if (!report.output.empty()) json["output"] = std::filesystem::absolute(report.output).string();
  if (report.checkpoint) json["checkpoint"] = checkpoint_json(*report.checkpoint);
  json["peak_memory_bytes"] = report.peak_memory_bytes;
  json["notices"] = report.notices;
  json["steps"] = Json::array();
  for (const StepReport& step : report.steps) json["steps"].push_back(done_or_skipped_json(step));
  // File names, and so messages, need not be UTF-8.
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_json(const StepReport& step) {
  return done_or_skipped_json(step).dump(-1, ' ', false, Json::error_handler_t::replace);
}

StepReport earlier_step(std::string json) {
  StepReport step;
  const Json saved = Json::parse(json);
  step.complex = saved.value("complex", false);
  step.result.emplace().column_norms.resize(saved.value("result_columns", 1));
  if (saved.contains("validation")) step.validation.emplace();
  if (saved.contains("method")) step.operation = Operation::solve;
  if (saved.contains("estimated_error"))
    step.estimated_error = saved["estimated_error"].get<double>();
  step.from_earlier_launch = std::move(json);
  return step;
}

bool is_report(const std::filesystem::path& file) {
  constexpr std::string_view opening = "{\n \"format_version\":";
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(file, unknown)) return false;
  std::string found(opening.size(), '\0');
  std::ifstream(file).read(found.data(), std::ssize(found));
  return found == opening;
}

}  // namespace echelon
