#include <algorithm>

#include "io/formats/binary/numpy.hpp"
#include "io/formats/common/candidates.hpp"
#include "io/formats/common/fields.hpp"

namespace echelon {
namespace {

template <class Read>
auto read_array(const NpyArrays& arrays, const std::string& name, Read read) {
  const auto found = arrays.find(name);
  if (found == arrays.end()) {
    throw bad_input("it has no array `{}`\n  save the matrix with scipy.sparse.save_npz", name);
  }
  try {
    return std::invoke(read, found->second);
  } catch (const Error& error) {
    throw error.at(fmt::format("the array {}", excerpt(name)));
  }
}

Indices integers(const NpyArrays& arrays, const std::string& name) {
  return read_array(arrays, name, &NpyArray::integers);
}

// The shape of `data`, which must have that many axes, in C's order.
const Indices& data_shape(const NpyArrays& arrays, std::size_t axes) {
  const NpyArray& data = arrays.at("data");
  if (data.shape.size() == axes && (axes == 1 || !data.fortran_order)) return data.shape;
  throw bad_input("`data` does not have {} dimensions in C order\n  save A.tocsr()", axes);
}

void read_compressed(const NpyArrays& arrays, bool by_columns, LoadedMatrix& matrix) {
  data_shape(arrays, 1);
  matrix.column_of = integers(arrays, "indices");
  matrix.row_of =
      expand_pointers(integers(arrays, "indptr"), by_columns ? matrix.columns : matrix.rows,
                      std::ssize(matrix.column_of), 0, "`indptr`");
  if (by_columns) std::swap(matrix.row_of, matrix.column_of);
}

void read_coordinates(const NpyArrays& arrays, LoadedMatrix& matrix) {
  data_shape(arrays, 1);
  matrix.row_of = integers(arrays, "row");
  matrix.column_of = integers(arrays, "col");
}

void read_blocks(const NpyArrays& arrays, LoadedMatrix& matrix) {
  const Indices& shape = data_shape(arrays, 3);
  const std::int64_t height = shape[1];
  const std::int64_t width = shape[2];
  const Indices block_column = integers(arrays, "indices");
  if (height < 1 || width < 1 || matrix.rows % height != 0 || matrix.columns % width != 0 ||
      shape[0] != std::ssize(block_column)) {
    throw bad_input("{} blocks of {} x {} do not fit the shape and `indices`\n  save A.tocsr()",
                    shape[0], height, width);
  }
  const Indices block_row =
      expand_pointers(integers(arrays, "indptr"), matrix.rows / height, shape[0], 0, "`indptr`");
  for (Offset k = 0; k < matrix.entries(); ++k) {
    const Offset block = k / width / height;
    if (block_column[block] < 0 || block_column[block] >= matrix.columns / width) {
      throw bad_input(
          "`indices`[{}] (counting from 0) is {}, outside the matrix\n  check the shape", block,
          block_column[block]);
    }
    matrix.row_of.push_back(block_row[block] * height + k / width % height);
    matrix.column_of.push_back(block_column[block] * width + k % width);
  }
}

// Zeros are padding here, as are the places outside the matrix.
void read_diagonals(const NpyArrays& arrays, LoadedMatrix& matrix) {
  const Indices& shape = data_shape(arrays, 2);
  const Indices offsets = integers(arrays, "offsets");
  if (shape[0] != std::ssize(offsets)) {
    throw bad_input("it has {} diagonals and {} offsets\n  save A.tocsr()", shape[0],
                    offsets.size());
  }
  const std::vector<double> stored = std::exchange(matrix.values, {});
  const int parts = matrix.complex ? 2 : 1;
  for (Offset k = 0; k < std::ssize(stored) / parts; ++k) {
    const GlobalIndex column = k % shape[1];
    const GlobalIndex row = column - offsets[k / shape[1]];
    const double* value = &stored[k * parts];
    if (row < 0 || row >= matrix.rows || column >= matrix.columns) continue;
    if (value[0] == 0 && value[parts - 1] == 0) continue;
    matrix.row_of.push_back(row);
    matrix.column_of.push_back(column);
    matrix.values.insert(matrix.values.end(), value, value + parts);
  }
}

LoadedMatrix read_sparse(const NpyArrays& arrays) {
  const Indices shape = integers(arrays, "shape");
  if (shape.size() != 2) {
    throw bad_input("`shape` has {} numbers\n  save a matrix with rows and columns", shape.size());
  }
  LoadedMatrix matrix{.rows = shape[0],
                      .columns = shape[1],
                      .values = read_array(arrays, "data", &NpyArray::values)};
  matrix.complex = arrays.at("data").kind == 'c';
  check_shape(matrix.rows, matrix.columns, matrix.entries());
  std::string format = arrays.contains("indptr") ? "csr" : "coo";
  if (arrays.contains("format")) {
    format = lower_case(arrays.at("format").text());
  } else if (format == "csr") {
    matrix.note =
        "the .npz file has no `format`, so it is read as CSR; if it is CSC, that gives the "
        "transpose";
  }
  matrix.how = format;
  if (format == "csr" || format == "csc") {
    read_compressed(arrays, format == "csc", matrix);
  } else if (format == "coo") {
    read_coordinates(arrays, matrix);
  } else if (format == "bsr") {
    read_blocks(arrays, matrix);
  } else if (format == "dia") {
    read_diagonals(arrays, matrix);
  } else {
    throw bad_input("the format {} is unknown\n  save A.tocsr()", excerpt(format));
  }
  return checked(std::move(matrix));
}

}  // namespace

LoadedMatrix parse_npz(const NpyArrays& arrays, const std::string& path, Wanted wanted) {
  constexpr std::array<std::string_view, 7> parts{"data", "indices", "indptr", "offsets",
                                                  "row",  "col",     "shape"};
  const bool sparse =
      arrays.contains("indptr") ||
      (arrays.contains("data") && (arrays.contains("format") || arrays.contains("row")));
  Candidates found{.hint = "save a sparse matrix with scipy.sparse.save_npz"};
  if (sparse) found.matrices.emplace_back("/");
  for (const auto& [name, array] : arrays) {
    if (sparse && std::ranges::find(parts, name) != parts.end()) continue;
    if (array.is_numeric() && !array.shape.empty()) found.vectors.push_back("/" + name);
  }
  std::string note;
  const std::string chosen = found.choose(path, wanted, note);
  if (sparse && chosen == "/") return read_sparse(arrays);
  LoadedMatrix matrix = read_array(arrays, chosen.substr(1), dense_from);
  matrix.note = note;
  matrix.how = listed({chosen});
  return matrix;
}

}  // namespace echelon
