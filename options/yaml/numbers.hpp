#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "solvers/sparse/scalar.hpp"

// Numbers as people write them: always decimal, with an optional sign, `_` between digits, and an
// exponent after e, or Fortran's d or q. Each gives nothing for other text.
namespace echelon {

// Also takes a form such as 1e4 or 3.0, if its value is whole.
std::optional<std::int64_t> parse_integer(std::string_view text);
// Nothing for NaN, an infinity or a value out of range.
std::optional<double> parse_real(std::string_view text);
// As programs print them. Fortran marks an exponent of three digits with its sign alone. A value
// out of range is zero or an infinity, and NaN is NaN.
std::optional<double> parse_printed_real(std::string_view text);
// Such as 2i, 1+2i or 1.5-2e3j. The imaginary part must be there.
std::optional<Complex64> parse_complex(std::string_view text);

}  // namespace echelon
