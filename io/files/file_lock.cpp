#include "io/files/file_lock.hpp"

#include <sys/stat.h>
#include <xxhash.h>

#include <cerrno>
#include <thread>

#include "base/error.hpp"
#include "io/files/whole_file.hpp"

namespace echelon {
namespace {

namespace fs = std::filesystem;

bool still_has_name(const Descriptor& descriptor, const fs::path& name) {
  struct stat opened {};
  struct stat named {};
  return ::fstat(descriptor.number(), &opened) == 0 && opened.st_nlink > 0 &&
         ::stat(name.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

LockOutcome lock_file(const Descriptor& file, std::chrono::milliseconds patience) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  whole.l_whence = SEEK_SET;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (::fcntl(file.number(), F_SETLK, &whole) != 0) {
    if (errno != EAGAIN && errno != EACCES && errno != EINTR) return LockOutcome::unsupported;
    if (std::chrono::steady_clock::now() >= deadline) return LockOutcome::busy;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return LockOutcome::held;
}

Descriptor open_lock_file(const fs::path& file) {
  Descriptor made(file, O_RDWR | O_CREAT | O_EXCL);
  if (!made.is_open()) {
    return errno == EEXIST ? Descriptor(file, O_RDWR | O_CREAT | O_NOFOLLOW) : Descriptor();
  }
  ::fchmod(made.number(), 0666);
  return made;
}

std::string stamp_of(const fs::path& file) {
  // An NFS client answers from its cache unless the file has just been opened.
  if (Descriptor opened(file, O_RDONLY | O_NONBLOCK); opened.is_open()) opened.close();
  struct stat facts {};
  if (::stat(file.c_str(), &facts) != 0) return "";
  return fmt::format("{} {} {}.{}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec,
                     facts.st_mtim.tv_nsec);
}

OutputLock::OutputLock(fs::path file, std::chrono::milliseconds patience)
    : file_(std::move(file)), target_(make_way_for(file_)), stamp_(stamp_of(target_)) {
  if (stamp_.empty() && errno != ENOENT) fail_to_write(file_, errno);
  const std::string name = target_.filename().string();
  lock_file_ = target_.parent_path() /
               fmt::format(".echelon-{:016x}.lock", XXH3_64bits(name.data(), name.size()));
  const bool taken = take(patience);
  if (taken && !overtaken()) return;
  if (taken) remove_lock_file();
  throw bad_input(
      "{}: another job is writing this file\n"
      "  wait for it to end, or give this one another `output` or --output-dir",
      file_.string());
}

// The job before removes its lock file as it lets go, and a lock on that one keeps nobody out.
bool OutputLock::take(std::chrono::milliseconds patience) {
  constexpr int most_attempts = 10;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    lock_ = open_lock_file(lock_file_);
    if (!lock_.is_open()) fail_to_write(file_, errno);
    if (lock_file(lock_, patience) == LockOutcome::busy) return false;
    if (still_has_name(lock_, lock_file_)) return true;
  }
  return false;
}

bool OutputLock::overtaken() const {
  const std::string now = stamp_of(target_);
  return !now.empty() && now != stamp_;
}

void OutputLock::remove_lock_file() const {
  if (still_has_name(lock_, lock_file_)) ::unlink(lock_file_.c_str());
}

}  // namespace echelon
