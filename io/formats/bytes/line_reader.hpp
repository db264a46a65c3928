#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/host_array.hpp"
#include "io/formats/bytes/utf16.hpp"

namespace echelon {

// The lines of a text, in UTF-8 or UTF-16, with any system's line ends.
class LineReader {
 public:
  explicit LineReader(ByteSource& source);

  // Valid until the next call. It may end in a carriage return. Nothing at the end of the file.
  std::optional<std::string_view> next();
  // Of the line last returned, counting from 1.
  std::int64_t line_number() const { return line_number_; }
  // False for a last line without a line end.
  bool line_ended() const { return line_ended_; }
  std::int64_t bytes_read() const { return bytes_read_; }
  // Reading to the end is what checks the sum of a compressed file.
  void skip_rest() { stream_.skip_rest(); }
  const ByteSource& stream() const { return stream_; }

 private:
  bool refill();

  std::unique_ptr<FromUtf16> converted_;
  ByteSource& stream_;
  HostArray<char> buffer_;
  std::string_view unread_;
  char line_end_ = '\n';
  bool line_ended_ = true;
  std::int64_t line_number_ = 0;
  std::int64_t bytes_read_ = 0;
};

// For recognising a format by the start of a file.
std::vector<std::string> first_lines(std::string_view head, std::size_t count);

}  // namespace echelon
