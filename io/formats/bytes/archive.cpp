#include "io/formats/bytes/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/formats/bytes/read_progress.hpp"

namespace echelon {
namespace {

constexpr std::int64_t most_members = 100'000;
constexpr std::size_t block_bytes = 1U << 16U;

}  // namespace

Archive::Archive(std::int64_t stored_bytes)
    : archive_(archive_read_new(), archive_read_free), stored_bytes_(stored_bytes) {
  if (!archive_) throw std::bad_alloc();
}

Archive::Archive(const std::filesystem::path& zip, ReadProgress& progress)
    : Archive(static_cast<std::int64_t>(std::filesystem::file_size(zip))) {
  progress_ = &progress;
  archive_read_support_format_zip_seekable(archive_.get());
  if (archive_read_open_filename(archive_.get(), zip.c_str(), block_bytes) < 0) fail();
}

Archive::Archive(ByteSource& feed, Kind kind, std::int64_t stored_bytes) : Archive(stored_bytes) {
  feed_ = &feed;
  block_.resize(block_bytes);
  const auto next_block = [](archive* /*reader*/, void* owner, const void** block) -> la_ssize_t {
    auto& self = *static_cast<Archive*>(owner);
    *block = self.block_.data();
    try {
      return static_cast<la_ssize_t>(self.feed_->read(self.block_));
    } catch (...) {
      self.feed_failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  if (kind == Kind::tar) {
    archive_read_support_format_tar(archive_.get());
  } else {
    // Not every filter: some of the others start programs.
    archive_read_support_filter_bzip2(archive_.get());
    archive_read_support_filter_xz(archive_.get());
    archive_read_support_filter_zstd(archive_.get());
    archive_read_support_format_raw(archive_.get());
    archive_read_support_format_empty(archive_.get());
  }
  if (archive_read_open(archive_.get(), this, nullptr, next_block, nullptr) < 0) fail();
}

void Archive::fail() const {
  if (feed_failure_) std::rethrow_exception(feed_failure_);
  const char* said = archive_error_string(archive_.get());
  throw bad_input(
      "its packed data is cut short or damaged (libarchive says: {})\n  copy or download it again",
      first_line(said != nullptr ? said : "nothing"));
}

std::optional<std::string> Archive::next() {
  for (archive_entry* entry = nullptr; ++members_ <= most_members;) {
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status < ARCHIVE_WARN || feed_failure_) fail();
    if (status == ARCHIVE_EOF) return std::nullopt;
    member_bytes_ = std::max<std::int64_t>(archive_entry_size(entry), 0);
    promised_bytes_ += static_cast<double>(member_bytes_);
    check_expansion(stored_bytes_, promised_bytes_);
    const char* name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) == AE_IFREG && name != nullptr) return name;
  }
  throw bad_input("the archive has over {} members\n  unpack the one that you need", most_members);
}

std::string Archive::compression() const {
  const bool packed = archive_filter_code(archive_.get(), 0) != ARCHIVE_FILTER_NONE;
  return packed ? archive_filter_name(archive_.get(), 0) : "";
}

std::size_t Archive::fetch(std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const la_ssize_t count =
        archive_read_data(archive_.get(), &buffer[filled], buffer.size() - filled);
    if (count < 0 || feed_failure_) fail();
    if (count == 0) break;
    filled += count;
  }
  if (progress_ != nullptr)
    progress_->show(archive_filter_bytes(archive_.get(), -1), stored_bytes_);
  return filled;
}

}  // namespace echelon
