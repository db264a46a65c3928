#include "io/formats/common/fields.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

[[noreturn]] void refuse(std::string_view word, std::string_view what) {
  std::string_view advice = "write a plain number, such as 3 or -1.5e-3";
  if (word.find(';') != std::string_view::npos) {
    advice = "separate numbers with spaces, not semicolons";
  } else if (word.find(',') != std::string_view::npos) {
    advice =
        "a decimal comma, or a comma between digits or numbers, is ambiguous: write a decimal\n"
        "  point, no thousands separator, and spaces between numbers";
  }
  throw bad_input("found {} in place of {}\n  {}", excerpt(word), what, advice);
}

}  // namespace

std::string_view Fields::word() {
  const char* const begin = next_;
  while (next_ != end_ && !is_space(*next_)) ++next_;
  const std::string_view found(begin, next_);
  skip_space();
  return found;
}

std::int64_t Fields::unusual_integer(std::string_view what) {
  const std::string_view written = Fields(*this).word();
  const double value = unusual_real(what);
  if (value != std::floor(value) || std::abs(value) >= 0x1p53) {
    throw bad_input("found {} in place of {}\n  it must be a whole number{}", excerpt(written),
                    what, value == std::floor(value) ? ", and this one is far too large" : "");
  }
  return static_cast<std::int64_t>(value);
}

double Fields::unusual_real(std::string_view what) {
  if (at_end()) {
    throw bad_input("the line ends in place of {}\n  is the file cut short, or its header wrong?",
                    what);
  }
  const std::string_view written = word();
  const std::optional<double> value = parse_printed_real(written.substr(0, written.find('%')));
  if (written.find('%') != std::string_view::npos) next_ = end_;
  if (!value) refuse(written, what);
  if (!std::isfinite(*value)) {
    throw bad_input(
        "found {} in place of {}\n  NaN, infinity and numbers beyond 1.8e308 cannot be used",
        excerpt(written), what);
  }
  return *value;
}

}  // namespace echelon
