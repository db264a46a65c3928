#pragma once

#include <memory>

#include "comm/communicator.hpp"
#include "io/files/whole_file.hpp"

namespace echelon {

// One file that all ranks write, each at its own offsets. No write waits for another rank, so a
// failed one cannot hang the job. Without commit, nothing is left behind.
class SharedFile {
 public:
  // Collective.
  SharedFile(const Communicator& comm, const std::filesystem::path& file,
             std::string_view prefix = partial_prefix);

  // This rank's way into the file.
  PartialFile& local() { return *local_; }
  // Adds every rank's text, in rank order, to what was appended before. Collective.
  void append(std::string_view text);
  // Gives the file its name, once every rank's part is on disk. Collective.
  void commit();

 private:
  const Communicator& comm_;
  std::unique_ptr<PartialFile> local_;
  std::int64_t appended_ = 0;
};

// Fails now, before the work is done, unless every rank could write the file later. Makes its
// folder. Collective.
void check_writable(const Communicator& comm, const std::filesystem::path& file);

}  // namespace echelon
