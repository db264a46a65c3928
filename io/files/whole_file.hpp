#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>

#include "io/files/descriptor.hpp"

// Files that appear under their name only when whole and on disk. Links are followed, and a file
// that is replaced passes on its mode and its group. Nothing here communicates.
namespace echelon {

// The absolute name with every link followed, also one that leads to nothing yet.
std::filesystem::path followed(const std::filesystem::path& file, std::error_code& error);
// The same for a file that is to be written, whose folder it makes.
std::filesystem::path make_way_for(const std::filesystem::path& file);

// Throws the error for a write that failed so.
[[noreturn]] void fail_to_write(const std::filesystem::path& file, int error_number);

// Fails now, before the work is done, if the file could not be written later. Makes its folder.
void check_writable(const std::filesystem::path& file);
// The same from permissions alone, making nothing.
void check_permitted(const std::filesystem::path& file);

// Refuses an output that is the input under any name.
void check_not_input(const std::filesystem::path& output, const std::filesystem::path& input);

void write_whole_file(const std::filesystem::path& file, std::string_view content);

constexpr std::string_view partial_prefix = ".echelon-";

// Whether a PartialFile with this prefix could have this temporary name.
bool is_partial_name(std::string_view name, std::string_view prefix);

// An NFS client widens a cached write to its whole page, and so can erase what another node wrote
// there. It leaves a synchronous write as it is, whatever its page size, so that is how several
// processes write one file. Each write then waits for the disk, and should be long.
enum class Writers { one, several };

// A hidden file beside its final place. Errors speak of the final name.
class PartialFile {
 public:
  // Makes the file, and removes it again unless it is published.
  explicit PartialFile(std::filesystem::path file, Writers writers = Writers::one,
                       std::string_view prefix = partial_prefix);
  // Opens one that has been made.
  PartialFile(std::filesystem::path file, std::filesystem::path temporary, Writers writers);
  ~PartialFile();
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;

  const std::filesystem::path& name() const { return file_; }
  const std::filesystem::path& temporary() const { return temporary_; }

  void write_at(std::int64_t offset, std::span<const std::byte> bytes);
  // Sets the length, and claims the space where the file system can.
  void reserve(std::int64_t bytes);
  void sync_and_close();
  // For the maker, once every writer has closed. False if the disk failed to take the new name,
  // which a crash could then undo.
  bool publish();

  // Throws the error for a write that failed so.
  [[noreturn]] void fail(int error_number) const;

 private:
  std::filesystem::path file_;
  std::filesystem::path target_;  // file_ with its symbolic links followed
  std::filesystem::path temporary_;
  Descriptor descriptor_;
  bool remove_ = false;
};

}  // namespace echelon
