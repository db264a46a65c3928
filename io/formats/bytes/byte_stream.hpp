#pragma once

#include "io/formats/bytes/archive.hpp"

struct gzFile_s;

namespace echelon {

// A file, unpacked on the way if it is compressed with gzip, bzip2, xz or zstd.
class ByteStream final : public ByteSource {
 public:
  explicit ByteStream(const std::filesystem::path& file, ReadProgress* progress = nullptr);
  std::int64_t most_bytes() const override;
  std::int64_t stored_bytes() const { return file_.stored_bytes; }
  // Such as "gzip"; empty for none.
  std::string compression() const;

 private:
  // gzip is left to zlib, which passes other bytes through: libarchive ignores gzip's checksum.
  struct ZlibFile final : ByteSource {
    explicit ZlibFile(const std::filesystem::path& file);
    std::int64_t most_bytes() const override { return most_unpacked(stored_bytes); }
    std::size_t fetch(std::span<char> buffer) override;

    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> handle;
    std::int64_t stored_bytes = 0;
  };

  std::size_t fetch(std::span<char> buffer) override;

  std::filesystem::path path_;
  ReadProgress* progress_;
  ZlibFile file_;
  Archive unpacked_;
  bool empty_;
  bool size_checked_ = false;
  std::int64_t fetched_ = 0;
};

}  // namespace echelon
