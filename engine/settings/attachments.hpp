#pragma once

#include <array>
#include <map>
#include <string_view>

// What a user gives a preconditioner beside its options: files in a case, and arrays in the
// library.
namespace echelon {

// Their keys, below `solver.preconditioner`.
namespace attachment {
inline constexpr std::string_view near_nullspace = "near_nullspace";
inline constexpr std::string_view coordinates = "coordinates";
inline constexpr std::string_view fields = "fields";
inline constexpr std::string_view first_near_nullspace = "first.near_nullspace";
inline constexpr std::string_view first_coordinates = "first.coordinates";
inline constexpr std::string_view matrix = "matrix";
inline constexpr std::string_view second_matrix = "second.matrix";

inline constexpr std::array vector_keys{near_nullspace, coordinates, fields, first_near_nullspace,
                                        first_coordinates};
}  // namespace attachment

// By the keys above, as where they are to be found or as what was found there.
template <class Vectors, class Matrix>
struct Attachments {
  std::map<std::string_view, Vectors> vectors;
  std::map<std::string_view, Matrix> matrices;
};

}  // namespace echelon
