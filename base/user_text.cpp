#include "base/user_text.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace echelon {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::string shown = printable(text.substr(0, longest));
  // Bytes that need not be UTF-8, and line ends, would spoil the message.
  std::ranges::replace_if(
      shown, [](char c) { return c == '\n' || static_cast<unsigned char>(c) >= 0x80; }, '?');
  return fmt::format("`{}{}`", shown, text.size() > longest ? "..." : "");
}

}  // namespace echelon
