#pragma once

#include <exception>
#include <filesystem>
#include <memory>
#include <optional>

#include "io/formats/bytes/byte_source.hpp"

struct archive;

namespace echelon {

class ReadProgress;

// The ordinary files of an archive, one after another, through libarchive. It gives the bytes of
// the current one, and writes nothing to disk.
class Archive final : public ByteSource {
 public:
  enum class Kind {
    tar,
    single  // one nameless member: the bytes, unpacked if they are bzip2, xz or zstd
  };

  // `stored_bytes` is the size of the file behind `feed`.
  Archive(ByteSource& feed, Kind kind, std::int64_t stored_bytes);
  // A zip file, which is read from its end.
  Archive(const std::filesystem::path& zip, ReadProgress& progress);

  // Moves on, and returns the member's name. Nothing after the last.
  std::optional<std::string> next();
  std::int64_t most_bytes() const override { return member_bytes_; }
  // Such as "xz"; empty for none.
  std::string compression() const;

 private:
  explicit Archive(std::int64_t stored_bytes);
  std::size_t fetch(std::span<char> buffer) override;
  [[noreturn]] void fail() const;

  ByteSource* feed_ = nullptr;
  ReadProgress* progress_ = nullptr;
  std::string block_;
  std::exception_ptr feed_failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::int64_t stored_bytes_;
  std::int64_t member_bytes_ = 0;
  std::int64_t members_ = 0;
  double promised_bytes_ = 0;
};

}  // namespace echelon
