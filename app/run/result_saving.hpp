#pragma once

#include "app/run/context.hpp"
#include "app/run/output/output_claim.hpp"
#include "app/run/sequence.hpp"

// Writing a run's results.
namespace echelon {

struct WrittenResults {
  std::filesystem::path file;
  std::int64_t bytes;  // of the datasets
};

// Writes the named steps' results, with /result if all steps have finished and /unconverged if one
// fell short, to the file that the claim gives. With none of these, it writes no file. Collective.
std::optional<WrittenResults> write_results(const RunContext& run, const Results& results,
                                            OutputClaim& claim);

// After a failure: warns of an earlier run's file under a name that this run should have written.
void warn_if_stale(Log& log, const std::filesystem::path& file);

}  // namespace echelon
