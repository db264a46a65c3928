#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// How a case names a matrix or vectors in a file.
namespace echelon {

// The type of the values in a binary file that does not record it.
enum class StoredScalar { float32, float64, float128, complex64, complex128 };

constexpr auto stored_scalar_names = std::to_array<std::pair<std::string_view, StoredScalar>>(
    {{"float32", StoredScalar::float32},
     {"float64", StoredScalar::float64},
     {"float128", StoredScalar::float128},
     {"complex64", StoredScalar::complex64},
     {"complex128", StoredScalar::complex128}});

constexpr std::string_view scalar_name(StoredScalar scalar) {
  return stored_scalar_names[static_cast<std::size_t>(scalar)].first;
}

// What a stored triangle says about the other one.
enum class Symmetry { general, symmetric, skew, hermitian };

// Those that a user can state.
constexpr auto stated_symmetry_names =
    std::to_array<std::pair<std::string_view, Symmetry>>({{"general", Symmetry::general},
                                                          {"symmetric", Symmetry::symmetric},
                                                          {"hermitian", Symmetry::hermitian}});

// The three datasets of a compressed matrix in HDF5, as a case names them. The names are empty
// where it gives only the orientation or the shape.
struct NamedArrays {
  std::string pointers;
  std::string indices;
  std::string values;
  std::optional<bool> by_columns;   // where the file does not say
  std::vector<std::int64_t> shape;  // likewise

  bool operator==(const NamedArrays&) const = default;
};

struct FileObject {
  std::filesystem::path file;
  std::string path;  // inside the file; empty when the file holds only one candidate
  std::optional<NamedArrays> arrays;
  std::optional<StoredScalar> scalar;  // for a file that does not say
  std::optional<Symmetry> symmetry;    // of a matrix that is stored as one triangle
};

}  // namespace echelon
