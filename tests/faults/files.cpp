// Faults of file systems:
//   failing_calls   opening, reading or asking about a file fails
//   own_folder      a folder is the node's own, so the files that others make there are absent
//   local_flock     flock succeeds without keeping anyone out, as across the nodes of GPFS
//   local_fcntl     so do fcntl's locks, as under Lustre's `localflock`
//   nfs             see nfs_client.hpp. It also refuses O_DIRECT, which would pass its cache by.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdarg>
#include <mutex>
#include <set>

#include "tests/faults/nfs_client.hpp"
#include "tests/faults/plan.hpp"

namespace echelon::faults {
namespace {

bool call_fails(std::string_view path) {
  static std::atomic<int> calls = 0;
  if (!planned("failing_calls") || !concerns(path)) return false;
  const int chosen = number_in("ECHELON_FAULT_CALL");
  if (chosen != 0 && ++calls != chosen) return false;
  announce("failing_calls");
  errno = number_in("ECHELON_FAULT_NUMBER");
  return true;
}

bool call_fails(int descriptor) {
  return planned("failing_calls") && call_fails(path_of(descriptor));
}

bool made_elsewhere(const std::string& path, int flags) {
  static std::mutex mutex;
  static std::set<std::string> made_here;
  if (!planned("own_folder") || !concerns(path) || (flags & O_DIRECTORY) != 0) return false;
  const std::lock_guard lock(mutex);
  if ((flags & O_CREAT) != 0) made_here.insert(path);
  if (made_here.contains(path)) return false;
  errno = ENOENT;
  return true;
}

int open_file(const char* path, int flags, std::va_list rest) {
  const bool makes = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = makes ? va_arg(rest, mode_t) : 0;
  if (call_fails(path) || made_elsewhere(path, flags)) return -1;
  if (planned("nfs") && (flags & O_DIRECT) != 0) {
    errno = EINVAL;
    return -1;
  }
  const int descriptor = ::openat(AT_FDCWD, path, flags, mode);
  if (descriptor >= 0 && nfs::serves(descriptor)) nfs::opened(descriptor);
  return descriptor;
}

int control_file(int descriptor, int command, std::va_list rest) {
  if (command == F_SETLK && planned("local_fcntl")) return 0;
  return next<int(int, int, ...)>("fcntl")(descriptor, command, va_arg(rest, void*));
}

}  // namespace
}  // namespace echelon::faults

using namespace echelon::faults;

// The C library has most of these under a second name, for large files.
#define ECHELON_BOTH_NAMES(define, name) define(name) define(name##64)

#define ECHELON_OPEN(name)                               \
  int name(const char* file, int flags, ...) {           \
    std::va_list rest;                                   \
    va_start(rest, flags);                               \
    const int descriptor = open_file(file, flags, rest); \
    va_end(rest);                                        \
    return descriptor;                                   \
  }
#define ECHELON_FCNTL(name)                             \
  int name(int fd, int command, ...) {                  \
    std::va_list rest;                                  \
    va_start(rest, command);                            \
    const int result = control_file(fd, command, rest); \
    va_end(rest);                                       \
    return result;                                      \
  }
#define ECHELON_STAT(name, File, Facts)                                      \
  int name(File file, struct Facts* facts) noexcept {                        \
    return call_fails(file) ? -1 : next<decltype(name)>(#name)(file, facts); \
  }
#define ECHELON_PREAD(name)                                                             \
  ssize_t name(int fd, void* bytes, size_t count, off_t offset) {                       \
    return call_fails(fd) ? -1 : next<decltype(name)>(#name)(fd, bytes, count, offset); \
  }
#define ECHELON_PWRITE(name)                                            \
  ssize_t name(int fd, const void* bytes, size_t count, off_t offset) { \
    if (nfs::serves(fd)) return nfs::write(fd, bytes, count, offset);   \
    return next<decltype(name)>(#name)(fd, bytes, count, offset);       \
  }
#define ECHELON_FTRUNCATE(name)                                 \
  int name(int fd, off_t length) noexcept {                     \
    if (nfs::serves(fd)) nfs::flush(fd);                        \
    const int result = next<decltype(name)>(#name)(fd, length); \
    if (nfs::serves(fd)) nfs::opened(fd);                       \
    return result;                                              \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" {

ECHELON_BOTH_NAMES(ECHELON_OPEN, open)
ECHELON_BOTH_NAMES(ECHELON_FCNTL, fcntl)
ECHELON_BOTH_NAMES(ECHELON_PREAD, pread)
ECHELON_BOTH_NAMES(ECHELON_PWRITE, pwrite)
ECHELON_BOTH_NAMES(ECHELON_FTRUNCATE, ftruncate)
ECHELON_STAT(stat, const char*, stat)
ECHELON_STAT(stat64, const char*, stat64)
ECHELON_STAT(fstat, int, stat)
ECHELON_STAT(fstat64, int, stat64)

int fsync(int fd) {
  if (nfs::serves(fd)) nfs::flush(fd);
  return next<decltype(fsync)>("fsync")(fd);
}

int close(int fd) {
  if (nfs::serves(fd)) nfs::flush(fd);
  return next<decltype(close)>("close")(fd);
}

int flock(int fd, int operation) noexcept {
  return planned("local_flock") ? 0 : next<int(int, int)>("flock")(fd, operation);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
