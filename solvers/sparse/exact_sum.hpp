#pragma once

#include <cstdint>
#include <cstring>

#include "solvers/sparse/scalar.hpp"

namespace echelon {

// A sum of up to 2^31 doubles, held without rounding as 32-bit digits in 64-bit words. Two of them
// add word by word as integers, in any order, which is how MPI and NCCL combine them.
struct ExactSum {
  static constexpr int digits = 69;  // digit 0 counts units of 2^-1074
  static constexpr int nans = digits;
  static constexpr int positive_infinities = digits + 1;
  static constexpr int negative_infinities = digits + 2;
  static constexpr int size = digits + 3;

  std::int64_t words[size];
};

namespace exact {

constexpr std::uint64_t digit_mask = 0xffffffffU;

ECHELON_INLINE double from_bits(std::uint64_t bits) {
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Leaves the digits from `first` to before `end` in [0, 2^32), and returns the carry out of the
// last: -1 if the sum is negative.
ECHELON_INLINE std::int64_t carry_through(ExactSum& sum, int first, int end, std::int64_t sign) {
  std::int64_t carry = 0;
  for (int d = first; d < end; ++d) {
    const std::int64_t word = sign * sum.words[d] + carry;
    sum.words[d] = word & static_cast<std::int64_t>(digit_mask);
    carry = word >> 32;
  }
  return carry;
}

}  // namespace exact

// Calls add(word, amount) for each word that `value` changes. A GPU adds atomically.
template <class Add>
ECHELON_INLINE void split_into_digits(double value, Add add) {
  std::uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  const std::int64_t sign = bits >> 63U != 0 ? -1 : 1;
  const int exponent = static_cast<int>(bits >> 52U & 0x7ffU);
  std::uint64_t mantissa = bits & ((std::uint64_t{1} << 52U) - 1);
  if (exponent == 0x7ff) {
    const int infinity = sign > 0 ? ExactSum::positive_infinities : ExactSum::negative_infinities;
    add(mantissa != 0 ? ExactSum::nans : infinity, std::int64_t{1});
    return;
  }
  if (exponent > 0) mantissa |= std::uint64_t{1} << 52U;
  if (mantissa == 0) return;
  const int position = exponent > 0 ? exponent - 1 : 0;
  const int shift = position % 32;
  const std::uint64_t above = mantissa >> (32 - shift);
  add(position / 32, sign * static_cast<std::int64_t>(mantissa << shift & exact::digit_mask));
  add(position / 32 + 1, sign * static_cast<std::int64_t>(above & exact::digit_mask));
  add(position / 32 + 2, sign * static_cast<std::int64_t>(above >> 32U));
}

ECHELON_INLINE void add_to(ExactSum& sum, double value) {
  split_into_digits(value, [&sum](int word, std::int64_t amount) { sum.words[word] += amount; });
}

// The nearest double, ties to even. It uses `sum` as scratch. Digits below `lowest` and above
// `highest` must be 0.
ECHELON_INLINE double round_and_spoil(ExactSum& sum, int lowest = 0,
                                      int highest = ExactSum::digits - 1) {
  const bool above = sum.words[ExactSum::positive_infinities] != 0;
  const bool below = sum.words[ExactSum::negative_infinities] != 0;
  if (sum.words[ExactSum::nans] != 0 || (above && below)) {
    return exact::from_bits(0x7ff8000000000000U);
  }
  if (above || below) return exact::from_bits(above ? 0x7ff0000000000000U : 0xfff0000000000000U);

  int top = highest + 1 < ExactSum::digits ? highest + 1 : highest;
  const bool negative = exact::carry_through(sum, lowest, top + 1, 1) < 0;
  if (negative) exact::carry_through(sum, lowest, top + 1, -1);
  while (top > 1 && sum.words[top] == 0) --top;

  // The leading 64 bits, with the lowest set if anything lies below them, round as the whole does.
  auto leading = static_cast<std::uint64_t>(sum.words[top]) << 32U |
                 static_cast<std::uint64_t>(sum.words[top - 1]);
  int shift = 0;
  if (top > 1) {
    for (int step = 16; step > 0; step /= 2)
      shift += leading << shift >> (64 - step) == 0 ? step : 0;
    const auto next = static_cast<std::uint64_t>(sum.words[top - 2]) << shift;
    bool inexact = (next & exact::digit_mask) != 0;
    for (int d = lowest; d < top - 2; ++d) inexact = inexact || sum.words[d] != 0;
    leading = leading << shift | next >> 32U | (inexact ? 1U : 0U);
  }
  const double size = ::ldexp(static_cast<double>(leading), 32 * (top - 1) - shift - 1074);
  return negative ? -size : size;
}

}  // namespace echelon
