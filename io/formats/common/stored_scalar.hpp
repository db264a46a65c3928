#pragma once

#include <array>
#include <bit>
#include <optional>
#include <string_view>
#include <vector>

#include "options/settings/file_object.hpp"

// Values in a binary file that does not record their type.
namespace echelon {

constexpr std::size_t scalar_bytes(StoredScalar scalar) {
  return std::array<std::size_t, 5>{4, 8, 16, 8, 16}[static_cast<std::size_t>(scalar)];
}
constexpr bool has_two_parts(StoredScalar scalar) {
  return scalar == StoredScalar::complex64 || scalar == StoredScalar::complex128;
}

// The type that nearly all files with values of 4, 8 or 16 bytes have.
constexpr StoredScalar usual_scalar(std::size_t bytes) {
  if (bytes == 4) return StoredScalar::float32;
  return bytes == 8 ? StoredScalar::float64 : StoredScalar::complex128;
}

// Appends the values, rounded to double precision. A complex one takes two.
void decode_scalars(std::string_view bytes, StoredScalar scalar, std::endian order,
                    std::vector<double>& values);

// The other type of the same size, if these big-endian values are far more plausible as that.
std::optional<StoredScalar> likelier_scalar(std::string_view bytes, StoredScalar usual);

}  // namespace echelon
