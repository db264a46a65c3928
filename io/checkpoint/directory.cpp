#include "io/checkpoint/directory.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "base/text.hpp"
#include "io/checkpoint/writer.hpp"
#include "io/files/file_lock.hpp"

namespace echelon {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view name_prefix = "checkpoint-";

std::string name_for(std::int64_t number) { return fmt::format("{}{:08}.h5", name_prefix, number); }

std::optional<std::int64_t> number_in(const std::string& name) {
  constexpr std::int64_t largest = std::int64_t{1} << 60U;
  if (!name.starts_with(name_prefix)) return std::nullopt;
  std::int64_t number = -1;
  std::from_chars(name.data() + name_prefix.size(), name.data() + name.size(), number);
  if (number < 0 || number > largest || name != name_for(number)) return std::nullopt;
  return number;
}

Error unusable(const fs::path& folder, const std::error_code& cause) {
  const ExitCode code = exit_code_for(cause.value());
  return {code, fmt::format("{}: cannot keep checkpoints here: {}\n"
                            "  {}set `checkpoint.directory` to a folder that you may write to",
                            folder.string(), cause.message(),
                            code == ExitCode::machine ? "try again, or " : "")};
}

// The file may be whole, and going on without it would in time replace it.
Error unreadable(const fs::path& file, const Error& cause) {
  return {ExitCode::machine,
          fmt::format("{}: {}\n  try again, or move this file away to go on without it",
                      file.string(), first_line(cause.what())),
          cause.shared()};
}

}  // namespace

CheckpointDirectory::CheckpointDirectory(const Communicator& comm, fs::path folder, Log& log)
    : comm_(comm), folder_(std::move(folder)), log_(log) {
  comm.agree([&] {
    if (!comm.is_root()) return;
    std::error_code error;
    const fs::path place = followed(folder_, error);
    if (!error) fs::create_directories(place, error);
    if (error) throw unusable(folder_, error);
    try {
      survey(lock());
    } catch (const fs::filesystem_error& failure) {
      throw unusable(folder_, failure.code());
    }
  });
  check_writable(comm, folder_ / "checkpoint");
}

// The file stays, or two jobs could each lock one.
bool CheckpointDirectory::lock() {
  lock_ = open_lock_file(folder_ / ".echelon-lock");
  if (!lock_.is_open() || ::access(folder_.c_str(), W_OK) != 0) {
    throw unusable(folder_, {errno, std::generic_category()});
  }
  const LockOutcome outcome = lock_file(lock_, lock_patience);
  if (outcome == LockOutcome::unsupported) {
    const std::string cause = std::generic_category().message(errno);
    log_.warn(
        fmt::format("{}: this file system has no locks ({}), so see that no other job uses it",
                    folder_.string(), cause));
  }
  if (outcome != LockOutcome::busy) return outcome == LockOutcome::held;
  throw bad_input(
      "{}: another job is using this folder for its checkpoints\n"
      "  wait for it to end, or give this one another `checkpoint.directory` or --output-dir",
      folder_.string());
}

void CheckpointDirectory::survey(bool locked) {
  std::vector<fs::path> unfinished;
  for (const fs::directory_entry& item : fs::directory_iterator(folder_)) {
    const std::string name = item.path().filename().string();
    if (const auto number = number_in(name)) {
      try {
        const std::optional<CheckpointLabel> label = label_of(item.path());
        entries_.push_back({*number, item.path(), label, label && !item.is_symlink()});
      } catch (const Error& error) {
        throw unreadable(item.path(), error);
      }
    } else if (locked && is_partial_name(name, partial_checkpoint_prefix)) {
      unfinished.push_back(item.path());
    }
  }
  for (const fs::path& file : unfinished) ::unlink(file.c_str());
  std::ranges::sort(entries_, std::greater(), &Entry::number);
}

std::unique_ptr<CheckpointReader> CheckpointDirectory::open_newest() {
  std::vector<std::int64_t> numbers(entries_.size());
  std::ranges::transform(entries_, numbers.begin(), &Entry::number);
  comm_.broadcast(numbers);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const fs::path file = folder_ / name_for(numbers[i]);
    comm_.agree([&] {
      const auto label = comm_.is_root() ? entries_[i].label : std::nullopt;
      if (!label || label->format_version <= checkpoint_format_version) return;
      throw bad_input(
          "{}: this checkpoint has format version {}, and this Echelon reads up to {}\n"
          "  go on with the release that wrote it, or start afresh with `restart: never`",
          file.string(), label->format_version, checkpoint_format_version);
    });
    try {
      return std::make_unique<CheckpointReader>(comm_, file);
    } catch (const Error& error) {
      if (!error.shared()) throw;
      if (error.code() != ExitCode::bad_input) throw unreadable(file, error);
      log_.warn(fmt::format("{} is damaged, and is passed over: {}", file.string(),
                            first_line(error.what())));
      if (comm_.is_root()) entries_[i].removable = false;
    }
  }
  return nullptr;
}

std::int64_t CheckpointDirectory::free_number(std::int64_t iteration) const {
  std::int64_t number = iteration;
  for (const Entry& entry : entries_) {
    if (entry.label) number = std::max(number, entry.number + 1);
  }
  for (;; ++number) {
    const fs::path file = folder_ / name_for(number);
    std::error_code error;
    if (fs::symlink_status(file, error).type() == fs::file_type::not_found) return number;
    if (error) fail_to_write(file, error.value());
  }
}

CheckpointDirectory::Slot CheckpointDirectory::next(const Series& series, std::int64_t iteration,
                                                    std::int64_t keep) {
  std::int64_t number = 0;
  comm_.agree([&] {
    if (comm_.is_root()) number = free_number(iteration);
  });
  comm_.broadcast(number);

  Slot slot{folder_ / name_for(number), {}};
  if (!comm_.is_root()) return slot;
  entries_once_filled_ = {
      {number, slot.file, CheckpointLabel{checkpoint_format_version, series}, true}};
  std::int64_t count = 1;
  for (const Entry& entry : entries_) {
    if (entry.removable && entry.label && entry.label->series == series && ++count > keep) {
      slot.outdated.push_back(entry.file);
    } else {
      entries_once_filled_.push_back(entry);
    }
  }
  return slot;
}

void CheckpointDirectory::filled() { entries_ = entries_once_filled_; }

void CheckpointDirectory::adopt(const Series& from, const Series& to) {
  for (Entry& entry : entries_) {
    if (entry.label && entry.label->series == from) entry.label->series = to;
  }
}

}  // namespace echelon
