#pragma once

#include <bit>
#include <map>

#include "io/formats/common/loaded_matrix.hpp"

// NumPy's .npy, and the arrays of an .npz. Nothing is ever unpickled.
namespace echelon {

struct NpyArray {
  char kind = 'f';  // NumPy's letter; a type that cannot be read has no data
  std::size_t item_bytes = 0;
  std::endian order = std::endian::little;
  bool fortran_order = false;
  Indices shape;
  std::string data;

  bool is_numeric() const { return std::string_view("biufc").find(kind) != std::string_view::npos; }
  Indices integers() const;
  std::vector<double> values() const;  // a complex one takes two
  std::string text() const;
};

bool is_npy(std::string_view head);
NpyArray parse_npy(ByteSource& bytes);
// One vector a column.
LoadedMatrix dense_from(const NpyArray& array);

// By name, without `.npy`.
using NpyArrays = std::map<std::string, NpyArray>;
// The matrix that scipy.sparse.save_npz stored, or one of the other arrays.
LoadedMatrix parse_npz(const NpyArrays& arrays, const std::string& path, Wanted wanted);

}  // namespace echelon
