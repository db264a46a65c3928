#pragma once

#include "app/run/output/report.hpp"
#include "base/log.hpp"

// The lines that a run prints before and after its work.
namespace echelon {

// The size and the cost of a direct factor, in one line.
std::string factor_text(const FactorFacts& factor);

void print_run_header(Log& log, const DeviceInfo& device, int ranks, int threads_from,
                      int threads_to);
void print_step_label(Log& log, std::string_view label);
// Once the matrix has been read.
void print_step_header(Log& log, const Step& step, Precision precision, const StepReport& report);
// As much as the step got done.
void print_step_summary(Log& log, const StepReport& report);
// `report_file` is empty if none was written.
void print_verdict(Log& log, const Report& report, const std::filesystem::path& report_file);

}  // namespace echelon
