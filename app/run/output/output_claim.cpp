#include "app/run/output/output_claim.hpp"

#include <algorithm>

#include "app/run/output/report.hpp"
#include "io/case/case_file.hpp"
#include "io/files/shared_file.hpp"
#include "io/result_file.hpp"

namespace echelon {
namespace {

namespace fs = std::filesystem;

fs::path place_of(const fs::path& output) {
  std::error_code error;
  fs::path place = followed(output, error);
  if (error) fail_to_write(output, error.value());
  return place;
}

// Sees through links and `..`, also for files that do not exist yet.
bool same_place(const fs::path& output, const fs::path& other) {
  const fs::path place = place_of(output);
  std::error_code unknown;
  return place == followed(other, unknown) || fs::equivalent(place, other, unknown);
}

std::vector<fs::path> files_read(const fs::path& case_file, const Case& settings) {
  std::vector<fs::path> files = input_files(settings);
  files.push_back(case_file);
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

void check_output_names(const OutputFiles& outputs, const std::vector<fs::path>& inputs) {
  for (const auto& [key, file] :
       {std::pair("output", outputs.result), std::pair("report", outputs.report)}) {
    for (const fs::path& input : inputs) {
      if (!same_place(file, input)) continue;
      throw bad_input("{}: `{}` would replace {}, which this run reads\n  give it another name",
                      file.string(), key, input.string());
    }
  }
  if (same_place(outputs.result, outputs.report)) {
    throw bad_input("{}: `output` and `report` are the same file\n  give one of them another name",
                    outputs.result.string());
  }
  check_permitted(outputs.result);
  check_permitted(outputs.report);
  const fs::path report = place_of(outputs.report);
  if (!is_report(report) && holding_of(report) == Holding::result) {
    throw bad_input("{}: `report` would replace a result\n  give it another name",
                    outputs.report.string());
  }
}

// x.h5 gives x.TAG.h5, then x.TAG-2.h5 and so on.
fs::path name_beside(fs::path file, std::string_view tag, int count) {
  return file.replace_extension(fmt::format(
      ".{}{}{}", tag, count == 1 ? "" : fmt::format("-{}", count), file.extension().string()));
}

}  // namespace

void OutputClaim::take(const Communicator& comm, const fs::path& case_file, const Case& settings) {
  files_ = settings.outputs;
  comm.agree([&] {
    if (!comm.is_root()) return;
    inputs_ = files_read(case_file, settings);
    check_output_names(files_, inputs_);
    asked_for_report_ = true;
    report_.emplace(files_.report);
    result_.emplace(files_.result);
  });
  check_writable(comm, files_.result);
}

bool OutputClaim::may_report(const OutputFiles& outputs) {
  if (std::exchange(asked_for_report_, true)) return report_.has_value();
  files_ = outputs;
  const fs::path report = place_of(outputs.report);
  if (same_place(report, outputs.result)) return false;
  if (holding_of(report) != Holding::nothing && !is_report(report)) return false;
  report_.emplace(outputs.report, std::chrono::milliseconds(0));
  return true;
}

fs::path OutputClaim::result_file(const Communicator& comm, bool complete) {
  std::string name = files_.result.string();
  comm.agree([&] {
    if (!result_) return;
    if (result_->overtaken()) {
      name = claim_beside(complete ? "second" : "partial").string();
    } else if (!complete && holding_of(place_of(files_.result)) == Holding::result) {
      name = claim_beside("partial").string();
    }
  });
  comm.broadcast(name);
  return name;
}

// Only what an earlier run left unfinished may go, and not if this run reads it.
fs::path OutputClaim::claim_beside(std::string_view tag) {
  for (int count = 1;; ++count) {
    fs::path file = name_beside(files_.result, tag, count);
    check_permitted(file);
    const Holding holding = holding_of(place_of(file));
    const auto is_it = [&](const fs::path& other) { return same_place(file, other); };
    if ((holding != Holding::nothing && holding != Holding::partial_result) ||
        is_it(files_.report) || std::ranges::any_of(inputs_, is_it)) {
      continue;
    }
    beside_.emplace(file);
    return file;
  }
}

fs::path OutputClaim::report_file() const {
  fs::path file = files_.report;
  if (!report_ || !report_->overtaken()) return file;
  std::error_code unknown;
  for (int count = 1; fs::exists(file, unknown); ++count) {
    file = name_beside(files_.report, "second", count);
  }
  return file;
}

void OutputClaim::remove_lock_files() const {
  for (const std::optional<OutputLock>* lock : {&report_, &result_}) {
    if (*lock) (*lock)->remove_lock_file();
  }
}

void foresee_outputs(const Communicator& comm, const fs::path& case_file, const Case& settings) {
  comm.agree([&] {
    if (comm.is_root()) check_output_names(settings.outputs, files_read(case_file, settings));
  });
}

}  // namespace echelon
