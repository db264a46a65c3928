#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>

#include "engine/report/step_report.hpp"
#include "solvers/backend/device.hpp"

namespace echelon {

using Json = nlohmann::ordered_json;

constexpr int report_format_version = 1;

// An entry of the report's `steps`.
Json step_json(const StepReport& step);
// Adds the back end, and whether these steps give the same bits on any other.
void add_device(Json& json, const DeviceInfo& device, std::span<const StepReport> steps);

}  // namespace echelon
