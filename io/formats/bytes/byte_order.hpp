#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace echelon {

template <class Number>
Number load_number(const char* bytes, std::endian order) {
  std::array<char, sizeof(Number)> copy{};
  std::memcpy(copy.data(), bytes, sizeof(Number));
  if (order != std::endian::native) std::ranges::reverse(copy);
  return std::bit_cast<Number>(copy);
}

}  // namespace echelon
