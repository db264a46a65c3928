#include "io/formats/common/stored_scalar.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <set>

#include "base/text.hpp"
#include "io/formats/bytes/byte_order.hpp"

namespace echelon {
namespace {

// IEEE binary128, which not every compiler has. Rounds to nearest.
double from_quadruple(std::uint64_t high, std::uint64_t low) {
  constexpr int bias = 16383;
  const int exponent = static_cast<int>(high >> 48U & 0x7fffU);
  // The first 64 bits of the significand, with the last one set if any later one is.
  const std::uint64_t leading =
      std::uint64_t{1} << 63U | high << 16U >> 1U | low >> 49U | (low << 15U != 0 ? 1U : 0U);
  const double size = std::ldexp(static_cast<double>(leading), exponent - bias - 63);
  return high >> 63U != 0 ? -size : size;
}

// The bits that it takes to write the digits down, in binary or in decimal, whichever is shorter.
template <class Real>
double digit_bits(Real size) {
  constexpr int digits = std::numeric_limits<Real>::digits;
  int exponent = 0;
  const auto significand =
      static_cast<std::uint64_t>(std::ldexp(std::frexp(size, &exponent), digits));
  std::array<char, 32> text{};
  std::to_chars(text.data(), text.data() + text.size(), size, std::chars_format::scientific);
  const auto decimals = std::count_if(text.begin(), std::ranges::find(text, 'e'), is_digit);
  return std::min<double>(digits - 1 - std::countr_zero(significand),
                          std::log2(10.0) * static_cast<double>(decimals));
}

// The bits that it takes to describe the different magnitudes. It is least for round numbers of
// like size near 1, and the wrong type seldom gives those.
template <class Real>
double description_bits(const std::vector<double>& values) {
  std::set<double> sizes;
  for (const double value : values) {
    if (!std::isfinite(value)) return std::numeric_limits<double>::infinity();
    if (value != 0) sizes.insert(std::abs(value));
  }
  double bits = 0;
  double nearest_to_one = sizes.empty() ? 0 : std::numeric_limits<double>::infinity();
  std::optional<double> last;
  for (const double size : sizes) {
    const double exponent = std::logb(size);
    bits +=
        digit_bits(static_cast<Real>(size)) + 2 * std::log2(1 + exponent - last.value_or(exponent));
    nearest_to_one = std::min(nearest_to_one, std::abs(exponent));
    last = exponent;
  }
  return bits + std::log2(1 + nearest_to_one);
}

bool much_shorter(double bits, double than, double margin) {
  return bits + margin < than && bits < 0.6 * than;
}

// For values that are not round. The second half of a double is noise, and seldom a float near the
// first half. And doubles do not often use all of their first half and none of their second. The
// weights are the logarithms of the odds, roughly.
bool halves_are_floats(const std::vector<double>& wholes, const std::vector<double>& halves) {
  constexpr int convincing = 14;
  std::set<double> seen_wholes;
  std::set<double> seen_seconds;
  int evidence = 0;
  for (std::size_t k = 0; k < wholes.size(); ++k) {
    const double first = std::abs(halves[2 * k]);
    const double second = std::abs(halves[2 * k + 1]);
    if (!std::isfinite(first) || !std::isfinite(second)) return false;
    const double whole = std::abs(wholes[k]);
    if (!std::isfinite(whole) || !seen_wholes.insert(whole).second) continue;
    if (second == 0) {
      const bool fixed_point = whole < 0x1p32 && std::fmod(whole, 0x1p-10) == 0;
      if (!fixed_point && (std::bit_cast<std::uint64_t>(whole) >> 32U & 3U) != 0) evidence += 5;
    } else if (second < 0x1p-40 || second > 0x1p40) {
      evidence -= 4;
    } else if (first == 0) {
      evidence += convincing;  // as a double it is below 1e-313
    } else if (seen_seconds.insert(second).second) {
      evidence += second > 0x1p-12 * first && second < 0x1p12 * first ? 3 : 1;
    }
  }
  return evidence >= convincing;
}

// Whether most of the second halves that are not zero have a size that real problems have.
bool has_imaginary_parts(const std::vector<double>& halves) {
  int balance = 0;
  for (std::size_t k = 1; k < halves.size(); k += 2) {
    const double second = std::abs(halves[k]);
    if (second != 0) balance += second > 0x1p-120 && second < 0x1p120 ? 1 : -1;
  }
  return balance > 0;
}

// The first half of a quadruple is a double near 1, and its second half is noise.
bool halves_are_noise(const std::vector<double>& halves) {
  bool noise = false;
  for (std::size_t k = 0; k < halves.size(); k += 2) {
    const double first = std::abs(halves[k]);
    const double second = std::abs(halves[k + 1]);
    if (first == 0 ? second != 0 : first < 0x1p-32 || first > 0x1p32) return false;
    noise = noise || second != 0;
  }
  return noise;
}

}  // namespace

void decode_scalars(std::string_view bytes, StoredScalar scalar, std::endian order,
                    std::vector<double>& values) {
  const std::size_t step = scalar_bytes(scalar) / (has_two_parts(scalar) ? 2 : 1);
  const std::size_t high = order == std::endian::big ? 0 : 8;
  if (values.empty()) values.reserve(bytes.size() / step);
  for (std::size_t at = 0; at + step <= bytes.size(); at += step) {
    const char* number = bytes.data() + at;
    if (step == 16) {
      values.push_back(from_quadruple(load_number<std::uint64_t>(number + high, order),
                                      load_number<std::uint64_t>(number + 8 - high, order)));
    } else {
      values.push_back(step == 4 ? load_number<float>(number, order)
                                 : load_number<double>(number, order));
    }
  }
}

std::optional<StoredScalar> likelier_scalar(std::string_view bytes, StoredScalar usual) {
  if (usual == StoredScalar::float32) return std::nullopt;
  const StoredScalar other =
      usual == StoredScalar::float64 ? StoredScalar::complex64 : StoredScalar::float128;
  std::vector<double> as_usual;
  std::vector<double> as_other;
  decode_scalars(bytes, usual, std::endian::big, as_usual);
  decode_scalars(bytes, other, std::endian::big, as_other);
  const double usual_bits = description_bits<double>(as_usual);
  // The margins spare doubles such as 1/128 and 2.25, which are 1 and 16 in the other types.
  const bool unlikely =
      other == StoredScalar::complex64
          ? much_shorter(description_bits<float>(as_other), usual_bits, 4) ||
                halves_are_floats(as_usual, as_other)
          : !has_imaginary_parts(as_usual) &&
                (much_shorter(description_bits<double>(as_other), usual_bits, 3) ||
                 halves_are_noise(as_usual));
  return unlikely ? std::optional(other) : std::nullopt;
}

}  // namespace echelon
