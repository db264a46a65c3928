#include "app/run/result_saving.hpp"

#include "app/about/version.hpp"
#include "io/case/case_file.hpp"
#include "io/result_file.hpp"

namespace echelon {

std::optional<WrittenResults> write_results(const RunContext& run, const Results& results,
                                            OutputClaim& claim) {
  const std::vector<Step>& steps = run.settings.steps;
  std::vector<std::pair<std::string, const AnyResult*>> datasets;
  for (std::size_t i = 0; i < results.finished.size(); ++i) {
    const std::optional<AnyResult>& result = results.finished[i];
    if (!result) continue;
    if (i + 1 == steps.size()) datasets.emplace_back("/result", &*result);
    if (steps[i].name.empty()) continue;
    datasets.emplace_back(fmt::format("/steps/{}/result", steps[i].name), &*result);
  }
  if (results.unconverged) datasets.emplace_back("/unconverged", &*results.unconverged);
  if (datasets.empty()) return std::nullopt;

  const std::filesystem::path file =
      claim.result_file(run.comm, results.finished.size() == steps.size());
  ResultWriter writer(run.comm, file);
  std::int64_t bytes = 0;
  for (const auto& dataset : datasets) {
    std::visit([&](const auto& vectors) { writer.add(dataset.first, vectors); }, *dataset.second);
    std::visit([&](const auto& vectors) { bytes += held_bytes(vectors); }, *dataset.second);
  }
  RunRecord record{version(), resolved_case(run.settings), run.device.info().backend,
                   run.comm.size()};
  if (run.checkpoints != nullptr) record.resumed_from = run.checkpoints->resumed_from();
  // Nodes may know the working folder under different names, and HDF5 wants one text from all.
  run.comm.broadcast(record.resolved_case);
  writer.commit(record);
  return WrittenResults{file, run.comm.sum(bytes)};
}

void warn_if_stale(Log& log, const std::filesystem::path& file) {
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(file, unknown)) return;
  log.warn(fmt::format("{} is not from this run, which leaves it unchanged", file.string()));
}

}  // namespace echelon
