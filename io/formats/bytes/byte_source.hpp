#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace echelon {

// Bytes that are read once, from start to end. Parsers take these and know nothing of files or MPI.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  // Fills the buffer, unless the bytes end first. Returns their number.
  std::size_t read(std::span<char> buffer);
  // Up to `count` bytes. Memory is taken as they arrive, so the count need not be trusted.
  std::string read_up_to(std::size_t count = std::string::npos);
  void skip_rest();
  // The first 64 KiB, which stay unread. Call it before anything else.
  const std::string& head();
  // No more than this can come out.
  virtual std::int64_t most_bytes() const = 0;

 private:
  // As read.
  virtual std::size_t fetch(std::span<char> buffer) = 0;

  std::string peeked_;
};

class MemoryBytes final : public ByteSource {
 public:
  explicit MemoryBytes(std::string_view bytes) : unread_(bytes), size_(std::ssize(bytes)) {}
  std::int64_t most_bytes() const override { return size_; }

 private:
  std::size_t fetch(std::span<char> buffer) override;

  std::string_view unread_;
  std::int64_t size_;
};

// Far more than any real file of `stored` bytes unpacks to.
std::int64_t most_unpacked(std::int64_t stored);
// Refuses a file that unpacks to more than that.
void check_expansion(std::int64_t stored, double unpacked);

}  // namespace echelon
