#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "io/checkpoint/format.hpp"
#include "solvers/backend/device.hpp"
#include "solvers/krylov/state.hpp"

namespace echelon {

// What can be told of a file without reading all of it.
struct CheckpointLabel {
  std::int64_t format_version;
  Series series;
};

// Nothing for a file that is no checkpoint, or too damaged to tell. Throws a machine error if the
// system fails to read it. It does not communicate.
std::optional<CheckpointLabel> label_of(const std::filesystem::path& file);

// A checkpoint of which every byte has been checked. All but the accessors are collective.
class CheckpointReader {
 public:
  // Throws on every rank, with the cause in the message's first line: bad input if the file's bytes
  // were read and are wrong, and a machine error for anything else.
  CheckpointReader(const Communicator& comm, std::filesystem::path file);

  const std::filesystem::path& file() const { return file_; }
  const CheckpointHeader& header() const { return header_; }

  // The reader and the device must outlive the result.
  SavedState state(Device& device) const;
  bool holds(const std::string& path) const { return arrays_.contains(path); }
  // Fills vectors in host memory, whose name is the dataset's path.
  void load_result(const StateVectors& vectors) const;

 private:
  struct Array {
    std::int64_t start;
    std::int64_t bytes;
  };

  std::int64_t open();
  void verify(std::int64_t length, std::int64_t checksum_start) const;
  void read_index();
  void read_column(const std::string& path, const StateVectors& vectors, int column,
                   std::byte* rows) const;

  const Communicator& comm_;
  std::filesystem::path file_;
  Descriptor descriptor_;
  CheckpointHeader header_;
  std::map<std::string, Array> arrays_;  // by path
  StateNumbers numbers_;
};

}  // namespace echelon
