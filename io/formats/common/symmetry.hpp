#pragma once

#include "base/error.hpp"
#include "options/settings/file_object.hpp"
#include "solvers/sparse/scalar.hpp"

namespace echelon {

// For the account of how a file was taken. Empty for a general matrix.
constexpr std::string_view mirroring_text(Symmetry symmetry) {
  if (symmetry == Symmetry::general) return "";
  if (symmetry == Symmetry::skew) return "one triangle of a skew-symmetric matrix";
  return symmetry == Symmetry::hermitian ? "one triangle of a Hermitian matrix"
                                         : "one triangle of a symmetric matrix";
}

template <class T>
T mirrored(T value, Symmetry symmetry) {
  if (symmetry == Symmetry::skew) return -value;
  return symmetry == Symmetry::hermitian ? conjugate(value) : value;
}

template <class T>
void check_diagonal(T value, Symmetry symmetry) {
  // How much of a Hermitian diagonal entry may be imaginary, as rounding leaves it.
  constexpr double imaginary_rounding = 1e-6;
  if (symmetry == Symmetry::skew && value != T{}) {
    throw bad_input(
        "a skew-symmetric matrix has a nonzero on its diagonal\n"
        "  remove it, or store the whole matrix as general");
  }
  if (symmetry == Symmetry::hermitian &&
      std::abs(imaginary_part(value)) > imaginary_rounding * std::abs(real_part(value))) {
    throw bad_input(
        "a Hermitian matrix has the imaginary part {} on its diagonal\n"
        "  if it equals its plain transpose, label it symmetric",
        imaginary_part(value));
  }
}

}  // namespace echelon
