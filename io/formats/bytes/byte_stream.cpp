#include "io/formats/bytes/byte_stream.hpp"

#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "io/formats/bytes/read_progress.hpp"

namespace echelon {
namespace {

constexpr unsigned zlib_buffer_bytes = 1U << 16U;
constexpr std::int64_t suspect_bytes = std::int64_t{1} << 23U;
constexpr std::int64_t suspect_ratio = 64;

[[noreturn]] void cannot_open(const std::error_code& cause) {
  throw bad_input("cannot open it: {}\n  check its name and its permissions", cause.message());
}

}  // namespace

ByteStream::ZlibFile::ZlibFile(const std::filesystem::path& file) : handle(nullptr, gzclose) {
  std::error_code error;
  const bool regular = std::filesystem::is_regular_file(file, error);
  if (error) cannot_open(error);
  if (!regular) throw bad_input("this is a folder, a pipe or a device\n  give an ordinary file");
  stored_bytes = static_cast<std::int64_t>(std::filesystem::file_size(file, error));
  if (error) cannot_open(error);
  handle.reset(gzopen(file.c_str(), "rb"));
  if (!handle) cannot_open({errno, std::generic_category()});
  gzbuffer(handle.get(), zlib_buffer_bytes);
}

std::size_t ByteStream::ZlibFile::fetch(std::span<char> buffer) {
  const std::size_t count = gzfread(buffer.data(), 1, buffer.size(), handle.get());
  int status = Z_OK;
  gzerror(handle.get(), &status);
  if (status == Z_OK) return count;
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status == Z_ERRNO) {
    throw machine_error("cannot read it: {}\n  try again", std::generic_category().message(errno));
  }
  throw bad_input("its gzip data is {}\n  copy or download it again",
                  status == Z_BUF_ERROR ? "cut short" : "damaged");
}

ByteStream::ByteStream(const std::filesystem::path& file, ReadProgress* progress)
    : path_(file),
      progress_(progress),
      file_(file),
      unpacked_(file_, Archive::Kind::single, file_.stored_bytes),
      empty_(!unpacked_.next()) {}

std::string ByteStream::compression() const {
  return gzdirect(file_.handle.get()) == 0 ? "gzip" : unpacked_.compression();
}

std::int64_t ByteStream::most_bytes() const {
  return compression().empty() ? stored_bytes() : most_unpacked(stored_bytes());
}

std::size_t ByteStream::fetch(std::span<char> buffer) {
  const std::size_t count = empty_ ? 0 : unpacked_.read(buffer);
  fetched_ += static_cast<std::int64_t>(count);
  check_expansion(stored_bytes(), static_cast<double>(fetched_));
  const std::int64_t position = gzoffset(file_.handle.get());
  if (progress_ != nullptr) progress_->show(position, stored_bytes());
  // Unpacking alone is far quicker than parsing, and takes no memory. So a file that seems to be
  // heading for the limit is first followed to its end.
  if (!size_checked_ && fetched_ > std::max(suspect_bytes, suspect_ratio * position)) {
    ByteStream ahead(path_);
    size_checked_ = ahead.size_checked_ = true;
    ahead.skip_rest();
  }
  return count;
}

}  // namespace echelon
