#include "io/formats/bytes/utf16.hpp"

#include <cerrno>
#include <utility>

#include "base/error.hpp"

namespace echelon {

FromUtf16::FromUtf16(ByteSource& source)
    : source_(source), converter_(iconv_open("UTF-8", "UTF-16")) {
  if (reinterpret_cast<std::intptr_t>(converter_) != -1) return;
  throw machine_error("it is UTF-16, which this system's iconv lacks\n  save it as UTF-8");
}

std::size_t FromUtf16::fetch(std::span<char> buffer) {
  while (converted_.size() < buffer.size()) {
    const std::string fresh = source_.read_up_to(buffer.size());
    if (fresh.empty()) {
      // Half a character at the end must not pass for nothing.
      if (!std::exchange(unconverted_, {}).empty()) converted_ += '?';
      break;
    }
    unconverted_ += fresh;
    std::string piece(2 * unconverted_.size(), '\0');
    char* in = unconverted_.data();
    char* out = piece.data();
    std::size_t in_left = unconverted_.size();
    std::size_t out_left = piece.size();
    if (iconv(converter_, &in, &in_left, &out, &out_left) != 0 && errno != EINVAL) {
      throw bad_input("it starts as UTF-16, but does not go on so\n  save it as UTF-8");
    }
    unconverted_.erase(0, unconverted_.size() - in_left);
    converted_.append(piece.data(), out);
  }
  const std::size_t count = converted_.copy(buffer.data(), buffer.size());
  converted_.erase(0, count);
  return count;
}

}  // namespace echelon
