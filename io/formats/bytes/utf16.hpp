#pragma once

#include <iconv.h>

#include "io/formats/bytes/byte_source.hpp"

namespace echelon {

// UTF-16 that starts with its byte-order mark, as UTF-8.
class FromUtf16 final : public ByteSource {
 public:
  explicit FromUtf16(ByteSource& source);
  ~FromUtf16() override { iconv_close(converter_); }
  std::int64_t most_bytes() const override { return 2 * source_.most_bytes(); }

 private:
  std::size_t fetch(std::span<char> buffer) override;

  ByteSource& source_;
  iconv_t converter_;
  std::string unconverted_;  // the start of a character
  std::string converted_;
};

}  // namespace echelon
