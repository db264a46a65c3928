#include "options/yaml/numbers.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "base/text.hpp"

namespace echelon {
namespace {

constexpr std::string_view typeset_minus = "\xe2\x88\x92";

// The spelling that from_chars knows.
std::string plain(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string spelling;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool between_digits =
        i > 0 && i + 1 < text.size() && is_digit(text[i - 1]) && is_digit(text[i + 1]);
    if (text[i] == '_' && between_digits) continue;
    if (text.substr(i).starts_with(typeset_minus)) {
      spelling += '-';
      i += typeset_minus.size() - 1;
    } else {
      spelling += std::string_view("dDqQ").find(text[i]) != text.npos ? 'e' : text[i];
    }
  }
  return spelling;
}

// Any text after the number makes it invalid.
template <class Number>
std::errc convert_whole(const std::string& spelling, Number& number) {
  const char* end = spelling.data() + spelling.size();
  const auto [stop, problem] = std::from_chars(spelling.data(), end, number);
  return stop == end ? problem : std::errc::invalid_argument;
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (std::int64_t exact = 0; convert_whole(plain(text), exact) == std::errc()) return exact;
  const auto real = parse_real(text);
  // From 2^53 on, the conversion may already have rounded.
  if (!real || std::fabs(*real) >= 0x1p53 || *real != std::trunc(*real)) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

std::optional<double> parse_real(std::string_view text) {
  double real = 0;
  if (convert_whole(plain(text), real) != std::errc() || !std::isfinite(real)) return std::nullopt;
  return real;
}

std::optional<double> parse_printed_real(std::string_view text) {
  std::string spelling = plain(text);
  const std::size_t sign = spelling.find_first_of("+-", 1);
  if (sign != std::string::npos && sign + 4 == spelling.size() && spelling.find('.') < sign &&
      is_digit(spelling[sign - 1])) {
    spelling.insert(sign, 1, 'e');
  }
  double real = 0;
  const std::errc problem = convert_whole(spelling, real);
  if (problem == std::errc::invalid_argument) return std::nullopt;
  // from_chars does not say at which end of the range the number fell.
  return problem == std::errc() ? real : std::strtod(spelling.c_str(), nullptr);
}

std::optional<Complex64> parse_complex(std::string_view text) {
  if (!text.ends_with('i') && !text.ends_with('j')) return std::nullopt;
  text.remove_suffix(1);
  if (const auto imaginary = parse_real(text)) return Complex64{0, *imaginary};
  // The sign between the parts is the last one, or the last but one if an exponent has a sign.
  for (std::size_t sign = text.size(), tries = 0; sign > 0 && tries < 2; ++tries) {
    sign = text.find_last_of("+-", sign - 1);
    if (sign == std::string_view::npos) break;
    const auto real = parse_real(text.substr(0, sign));
    const auto imaginary = parse_real(text.substr(sign));
    if (real && imaginary) return Complex64{*real, *imaginary};
  }
  return std::nullopt;
}

}  // namespace echelon
