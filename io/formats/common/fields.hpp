#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "base/user_text.hpp"

namespace echelon {

// The fields of one line, parted by white space and ended by a comment. Numbers are read as C and
// Fortran write them. `what` names a field for messages, as in "a row".
class Fields {
 public:
  explicit Fields(std::string_view line) : next_(line.data()), end_(next_ + line.size()) {
    skip_space();
  }

  bool at_end() const { return next_ == end_ || *next_ == '%' || *next_ == '#'; }
  // Empty when the line has no more. A comment counts as words.
  std::string_view word();

  std::int64_t integer(std::string_view what) {
    std::int64_t value = 0;
    return take(short_integer(next_, value)) ? value : unusual_integer(what);
  }
  // Finite. A number too small for a double is zero.
  double real(std::string_view what) {
    const bool negative = next_ != end_ && *next_ == '-';
    if (std::int64_t whole = 0; take(short_integer(next_ + (negative ? 1 : 0), whole))) {
      return negative ? -static_cast<double>(whole) : static_cast<double>(whole);
    }
    double value = 0;
    const std::from_chars_result result = std::from_chars(next_, end_, value);
    return std::isfinite(value) && take(result) ? value : unusual_real(what);
  }

  // Control-Z ends the files of some old editors.
  static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1a'; }

 private:
  void skip_space() {
    while (next_ != end_ && is_space(*next_)) ++next_;
  }
  // Up to 15 digits can neither overflow nor round, which makes this quicker than from_chars.
  std::from_chars_result short_integer(const char* begin, std::int64_t& value) const {
    const char* const limit = end_ - begin > 15 ? begin + 15 : end_;
    const char* digit = begin;
    std::int64_t sum = 0;
    for (; digit != limit && is_digit(*digit); ++digit) sum = 10 * sum + (*digit - '0');
    value = sum;
    return {digit, digit == begin ? std::errc::invalid_argument : std::errc()};
  }
  // Moves on if the number was the whole field.
  bool take(std::from_chars_result result) {
    if (result.ec != std::errc() || (result.ptr != end_ && !is_space(*result.ptr))) return false;
    next_ = result.ptr;
    skip_space();
    return true;
  }
  std::int64_t unusual_integer(std::string_view what);
  double unusual_real(std::string_view what);

  const char* next_;
  const char* end_;
};

}  // namespace echelon
