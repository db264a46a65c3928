#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/report/step_report.hpp"
#include "solvers/backend/device.hpp"

// What a run did.
namespace echelon {

struct CheckpointReport {
  std::string engine;
  std::int64_t written = 0;
  std::int64_t failed = 0;
  std::filesystem::path resumed;  // the file that this run went on from
  std::filesystem::path latest;   // the last that it wrote
};

struct Report {
  int ranks = 0;
  std::optional<int> threads;  // of the rank with the fewest
  std::optional<Precision> precision;
  std::optional<DeviceInfo> device;
  std::vector<StepReport> steps;
  std::optional<CheckpointReport> checkpoint;
  std::filesystem::path output;  // empty until this run has written it
  std::optional<Error> failure;
  std::vector<std::int64_t> peak_memory_bytes;
  std::vector<std::string> notices;
};

std::string to_json(const Report& report);

// A finished step's report on its way through a checkpoint. It comes back as that text, and
// what the run's verdict and later steps need.
std::string to_json(const StepReport& step);
StepReport earlier_step(std::string json);

// Whether the file begins as every report does.
bool is_report(const std::filesystem::path& file);

}  // namespace echelon
