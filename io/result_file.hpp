#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "solvers/sparse/host_vectors.hpp"

namespace echelon {

// What a result file says of the run that made it.
struct RunRecord {
  std::string echelon_version;
  std::string resolved_case;  // YAML
  std::string backend;
  std::int64_t ranks = 0;
  std::int64_t resumed_from = 0;
};

// Writes a result file, which takes its name only at commit and leaves nothing behind without it.
// Every member is collective, and errors are thrown on every rank.
class ResultWriter {
 public:
  ResultWriter(const Communicator& comm, const std::filesystem::path& file);
  ~ResultWriter();

  // `dataset` is a path such as "/result"; groups are made on the way. One column has shape (n).
  // The vectors are copied, and kept until commit.
  template <class T>
  void add(const std::string& dataset, const HostVectors<T>& vectors);
  void commit(const RunRecord& record);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// What would be lost with a file. One that may hold a /result but cannot be read counts as a
// result.
enum class Holding { nothing, partial_result, result, something_else };
// It does not communicate.
Holding holding_of(const std::filesystem::path& file);

struct ResultIndex {
  std::optional<RunRecord> record;  // absent from a file that no run wrote
  // The answer first (/result, else /unconverged, else the file's only array), then the steps'.
  std::vector<std::string> datasets;
};

// Collective.
ResultIndex read_result_index(const Communicator& comm, const std::filesystem::path& file);

struct StoredResult {
  AnyVectors vectors;  // widened, under Layout::even, NaN and all
  bool single_precision = false;
};

// Collective.
StoredResult read_result(const Communicator& comm, const std::filesystem::path& file,
                         const std::string& dataset);

}  // namespace echelon
