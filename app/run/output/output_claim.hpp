#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "comm/communicator.hpp"
#include "io/files/file_lock.hpp"
#include "options/settings/case.hpp"

namespace echelon {

// A run's hold on the names of its result and its report, which rank 0 keeps locked. It decides
// where each goes, so that neither replaces what must stay.
class OutputClaim {
 public:
  // Refuses, before the work, outputs that some rank could not write, that another job has, or that
  // would replace an input or each other. Collective.
  void take(const Communicator& comm, const std::filesystem::path& case_file, const Case& settings);
  // For a run that is over, on rank 0: whether it may write its report. One that was refused before
  // it asked for the name may replace nothing but an earlier report.
  bool may_report(const OutputFiles& outputs);

  // The output, or a name beside it: if the results are not complete and it holds a /result, or if
  // another job has written it since this one began. Collective.
  std::filesystem::path result_file(const Communicator& comm, bool complete);
  // The report, or a name beside it if another job has written it.
  std::filesystem::path report_file() const;

  // For a process that is about to end without its destructors.
  void remove_lock_files() const;

 private:
  std::filesystem::path claim_beside(std::string_view tag);

  OutputFiles files_;
  std::vector<std::filesystem::path> inputs_;
  bool asked_for_report_ = false;
  std::optional<OutputLock> report_;
  std::optional<OutputLock> result_;
  std::optional<OutputLock> beside_;
};

// Refuses what `take` would, as far as can be told without making a file or a folder. Collective.
void foresee_outputs(const Communicator& comm, const std::filesystem::path& case_file,
                     const Case& settings);

}  // namespace echelon
