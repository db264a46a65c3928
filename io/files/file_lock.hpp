#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "io/files/descriptor.hpp"

// Locks that keep two jobs apart. They are fcntl's, since those of flock can be local to a node on
// a cluster file system. The system drops one with its process. Nothing here communicates.
namespace echelon {

// A job that was killed a moment ago may not have let go yet.
constexpr std::chrono::milliseconds lock_patience{2000};

enum class LockOutcome { held, busy, unsupported };

// On a file that is open for writing. This process loses the lock when it closes any descriptor of
// that file. After `unsupported`, errno says why.
LockOutcome lock_file(const Descriptor& file, std::chrono::milliseconds patience);

// An empty file that is there to be locked, and that is made if it is absent. A user who may write
// to the folder may take over one that another has left. After a failure, errno says why.
Descriptor open_lock_file(const std::filesystem::path& file);

// The right to replace a file. It is held through a hidden file beside it, which goes with the
// lock.
class OutputLock {
 public:
  // Makes the folder. Throws bad input if another job has the file.
  explicit OutputLock(std::filesystem::path file,
                      std::chrono::milliseconds patience = lock_patience);
  ~OutputLock() { remove_lock_file(); }
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;

  // Whether the file has been written since the lock was asked for. Where locks are missing or end
  // at the node, this is how another job shows.
  bool overtaken() const;
  // For a process that is about to end without its destructors.
  void remove_lock_file() const;

 private:
  bool take(std::chrono::milliseconds patience);

  std::filesystem::path file_;
  std::filesystem::path target_;  // file_ with its links followed
  std::string stamp_;
  std::filesystem::path lock_file_;
  Descriptor lock_;
};

// A text that changes when the file is written or replaced. It is empty for a file that is absent
// or out of reach, and errno then says why.
std::string stamp_of(const std::filesystem::path& file);

}  // namespace echelon
