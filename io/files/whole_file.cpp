#include "io/files/whole_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <optional>
#include <random>
#include <system_error>

#include "base/error.hpp"

namespace echelon {
namespace {

namespace fs = std::filesystem;

// Past `ulimit -f`, a write should fail like any other, not end the process.
void survive_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }

constexpr mode_t permission_bits = 0777;

// What stands at the place that the file's name leads to, if anything does.
std::optional<struct stat> replaced_file(const fs::path& file, const fs::path& target) {
  struct stat facts {};
  const bool found = ::stat(target.c_str(), &facts) == 0;
  if (!found && errno != ENOENT) fail_to_write(file, errno);
  if (!file.has_filename() || (found && !S_ISREG(facts.st_mode))) {
    throw bad_input("{}: cannot write: this is a folder or a device\n  give the name of a file",
                    file.string());
  }
  return found ? std::optional(facts) : std::nullopt;
}

fs::path replaceable_target(const fs::path& file) {
  std::error_code error;
  fs::path target = followed(file, error);
  if (error) fail_to_write(file, error.value());
  replaced_file(file, target);
  return target;
}

// Not every user may give a file away, and not every file system has owners and modes.
void pass_on_access(const struct stat& from, const fs::path& to) {
  const bool same_group = ::chown(to.c_str(), from.st_uid, from.st_gid) == 0 ||
                          ::chown(to.c_str(), static_cast<uid_t>(-1), from.st_gid) == 0;
  // Another group gets no more than everybody had.
  const mode_t withheld = same_group ? 0 : S_IRWXG & ~((from.st_mode & S_IRWXO) << 3U);
  ::chmod(to.c_str(), from.st_mode & permission_bits & ~withheld);
}

int flags_for(Writers writers) { return O_WRONLY | (writers == Writers::several ? O_DSYNC : 0); }

}  // namespace

void fail_to_write(const fs::path& file, int error_number) {
  const ExitCode code = exit_code_for(error_number);
  std::string_view advice = "try again, or write to another disk";
  if (code == ExitCode::bad_input) advice = "choose a name in a folder that you may write to";
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG) {
    advice = "free some space, raise the limit, or write to another disk";
  }
  throw Error(code, fmt::format("{}: cannot write: {}\n  {}", file.string(),
                                std::generic_category().message(error_number), advice));
}

fs::path followed(const fs::path& file, std::error_code& error) {
  constexpr int most_links = 40;
  fs::path path = fs::absolute(file, error);
  for (int links = 0; !error && links < most_links; ++links) {
    path = fs::weakly_canonical(path, error);
    // A link that is left leads to nothing yet.
    fs::path head;
    auto part = path.begin();
    std::error_code absent;
    while (part != path.end() && !fs::is_symlink(head / *part, absent)) head /= *part++;
    if (error || part == path.end()) return path;
    head /= fs::read_symlink(head / *part, error);
    while (++part != path.end()) head /= *part;
    path = head;
  }
  if (!error) error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  return {};
}

fs::path make_way_for(const fs::path& file) {
  fs::path target = replaceable_target(file);
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  if (error) fail_to_write(file, error.value());
  return target;
}

bool is_partial_name(std::string_view name, std::string_view prefix) {
  constexpr std::size_t digits = 16;
  return name.starts_with(prefix) &&
         name.find_first_not_of("0123456789abcdef", prefix.size()) == prefix.size() + digits &&
         name.substr(prefix.size() + digits) == ".partial";
}

PartialFile::PartialFile(fs::path file, Writers writers, std::string_view prefix)
    : file_(std::move(file)), target_(make_way_for(file_)) {
  survive_size_limit();
  std::random_device random;
  temporary_ =
      target_.parent_path() / fmt::format("{}{:08x}{:08x}.partial", prefix, random(), random());
  // A private file's successor is private from the start.
  const std::optional<struct stat> old = replaced_file(file_, target_);
  const mode_t mode = old ? (old->st_mode & permission_bits) | S_IRUSR | S_IWUSR : 0666;
  descriptor_ = Descriptor(temporary_, flags_for(writers) | O_CREAT | O_EXCL, mode);
  if (!descriptor_.is_open()) fail(errno);
  remove_ = true;
}

PartialFile::PartialFile(fs::path file, fs::path temporary, Writers writers)
    : file_(std::move(file)), temporary_(std::move(temporary)) {
  survive_size_limit();
  descriptor_ = Descriptor(temporary_, flags_for(writers));
  if (descriptor_.is_open()) return;
  if (errno != ENOENT) fail(errno);
  throw bad_input("{}: not every rank sees this folder\n  write to a file system that nodes share",
                  temporary_.parent_path().string());
}

PartialFile::~PartialFile() {
  if (descriptor_.is_open()) descriptor_.close();
  if (remove_) ::unlink(temporary_.c_str());
}

void PartialFile::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor_.number(), bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail(written < 0 ? errno : ENOSPC);
    bytes = bytes.subspan(written);
    offset += written;
  }
}

void PartialFile::reserve(std::int64_t bytes) {
  if (::ftruncate(descriptor_.number(), bytes) != 0) fail(errno);
  // Not posix_fallocate, which writes to every block where the file system cannot do this.
  if (::fallocate(descriptor_.number(), 0, 0, bytes) == 0) return;
  if (errno == ENOSPC || errno == EDQUOT) fail(errno);
  // NFS tells of a full disk only when what was written leaves the client.
  if (::fsync(descriptor_.number()) != 0) fail(errno);
}

void PartialFile::sync_and_close() {
  if (::fsync(descriptor_.number()) != 0) fail(errno);
  if (!descriptor_.close()) fail(errno);
}

bool PartialFile::publish() {
  if (const std::optional<struct stat> old = replaced_file(file_, target_))
    pass_on_access(*old, temporary_);
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  remove_ = false;
  // The file is whole either way, and some file systems cannot sync a folder.
  const Descriptor folder(target_.parent_path(), O_RDONLY | O_DIRECTORY);
  if (!folder.is_open()) return errno == EACCES;
  return ::fsync(folder.number()) == 0 || errno == EINVAL || errno == ENOTSUP;
}

void PartialFile::fail(int error_number) const { fail_to_write(file_, error_number); }

void check_writable(const fs::path& file) { const PartialFile trial(file); }

void check_permitted(const fs::path& file) {
  fs::path folder = replaceable_target(file).parent_path();
  std::error_code error;
  while (!error && !fs::exists(folder, error)) folder = folder.parent_path();
  if (error) fail_to_write(file, error.value());
  if (!fs::is_directory(folder, error)) fail_to_write(file, ENOTDIR);
  if (::access(folder.c_str(), W_OK | X_OK) != 0) fail_to_write(file, errno);
}

void check_not_input(const fs::path& output, const fs::path& input) {
  // The name is tidied first, since "new/../input" leads nowhere until the folder is made.
  std::error_code ignored;
  if (fs::equivalent(followed(output, ignored), input, ignored)) {
    throw bad_input("{}: this would replace the input {}\n  give the output another name",
                    output.string(), input.string());
  }
}

void write_whole_file(const fs::path& file, std::string_view content) {
  PartialFile partial(file);
  partial.write_at(0, std::as_bytes(std::span(content)));
  partial.sync_and_close();
  partial.publish();
}

}  // namespace echelon
