#pragma once

#include <string_view>

namespace echelon {

// Unlike std::isdigit, it takes any char.
constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Of a message, this is the cause without the advice.
inline std::string_view first_line(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

}  // namespace echelon
