#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "base/log.hpp"
#include "io/checkpoint/reader.hpp"

namespace echelon {

// The folder that holds a job's checkpoints, which no other job may use while this object lives.
// Rank 0 looks at the folder. All members are collective.
class CheckpointDirectory {
 public:
  struct Slot {
    std::filesystem::path file;
    std::vector<std::filesystem::path> outdated;  // to go once `file` is whole; on rank 0 only
  };

  // Makes the folder, locks it, removes what killed jobs left unfinished, and sees that every rank
  // can write to it.
  CheckpointDirectory(const Communicator& comm, std::filesystem::path folder, Log& log);

  // The newest whole checkpoint, or null. It warns of each damaged one that is newer, and refuses
  // one from a later release, or one that the system fails to read.
  std::unique_ptr<CheckpointReader> open_newest();

  // A free name that sorts after every checkpoint, and the files of the series beyond `keep`.
  Slot next(const Series& series, std::int64_t iteration, std::int64_t keep);
  // Tells that the last slot has been filled.
  void filled();
  // From here on, the checkpoints of one series count as those of another.
  void adopt(const Series& from, const Series& to);

 private:
  struct Entry {
    std::int64_t number;
    std::filesystem::path file;
    std::optional<CheckpointLabel> label;
    bool removable;  // a checkpoint itself, not a link to one, and not known to be damaged
  };

  bool lock();
  void survey(bool locked);
  std::int64_t free_number(std::int64_t iteration) const;

  const Communicator& comm_;
  std::filesystem::path folder_;
  Log& log_;
  Descriptor lock_;
  std::vector<Entry> entries_;  // the newest first
  std::vector<Entry> entries_once_filled_;
};

}  // namespace echelon
