#include "io/formats/common/loaded_matrix.hpp"

#include <algorithm>
#include <array>

namespace echelon {
namespace {

void check_lengths(const LoadedMatrix& matrix) {
  const Offset entries = matrix.entries();
  check_shape(matrix.rows, matrix.columns, entries);
  if (matrix.symmetry != Symmetry::general && matrix.rows != matrix.columns) {
    throw bad_input("a {} x {} matrix cannot have a symmetry\n  correct its header", matrix.rows,
                    matrix.columns);
  }
  if (matrix.storage != LoadedMatrix::Storage::coordinates) {
    if (entries % matrix.rows == 0 && entries / matrix.rows == matrix.columns) return;
    throw bad_input("{} values cannot fill {} x {}\n  write the file again", entries, matrix.rows,
                    matrix.columns);
  }
  if (std::ssize(matrix.row_of) == entries && std::ssize(matrix.column_of) == entries) return;
  throw bad_input("it has {} row indices, {} column indices and {} values\n  write the file again",
                  matrix.row_of.size(), matrix.column_of.size(), entries);
}

// `seen` has a flag for each side of the diagonal.
void check_entry(const LoadedMatrix& matrix, const Entry<Complex64>& entry,
                 std::array<bool, 2>& seen) {
  if (entry.row < 0 || entry.row >= matrix.rows || entry.column < 0 ||
      entry.column >= matrix.columns) {
    throw bad_input("it lies outside the {} x {} matrix\n  correct the index, or the shape",
                    matrix.rows, matrix.columns);
  }
  if (!is_finite(entry.value)) {
    throw bad_input("it is {}\n  every value must be finite",
                    std::isnan(entry.value.re) || std::isnan(entry.value.im) ? "NaN" : "infinite");
  }
  if (matrix.symmetry == Symmetry::general) return;
  if (entry.row == entry.column) {
    check_diagonal(entry.value, matrix.symmetry);
    return;
  }
  seen[entry.row > entry.column ? 0 : 1] = true;
  if (!seen[0] || !seen[1]) return;
  throw bad_input(
      "entries lie on opposite sides of the diagonal, but the header says that one triangle is "
      "stored\n  if the file holds the whole matrix, label it unsymmetric");
}

}  // namespace

Entry<Complex64> LoadedMatrix::entry(Offset k) const {
  const Complex64 value =
      complex ? Complex64{values[2 * k], values[2 * k + 1]} : Complex64{values[k], 0};
  if (storage == Storage::dense_rows) return {k / columns, k % columns, value};
  if (storage == Storage::dense_columns) return {k % rows, k / rows, value};
  return {row_of[k], column_of[k], value};
}

Indices expand_pointers(std::span<const std::int64_t> pointers, GlobalIndex lines, Offset entries,
                        int base, std::string_view name) {
  if (lines < 0 || std::ssize(pointers) - 1 != lines) {
    throw bad_input("{} has {} numbers\n  the shape asks for one more than {}", name,
                    pointers.size(), lines);
  }
  if (pointers.front() != base || pointers.back() != entries + base) {
    throw bad_input("{} runs from {} to {}\n  with {} entries, it must run from {} to {}", name,
                    pointers.front(), pointers.back(), entries, base, entries + base);
  }
  if (const auto fall = std::ranges::is_sorted_until(pointers); fall != pointers.end()) {
    throw bad_input(
        "{}[{}] (counting from 0) is {}, less than the {} before it\n  pointers must never fall",
        name, fall - pointers.begin(), *fall, *(fall - 1));
  }
  Indices line_of;
  line_of.reserve(entries);
  for (GlobalIndex line = 0; line < lines; ++line) line_of.resize(pointers[line + 1] - base, line);
  return line_of;
}

LoadedMatrix checked(LoadedMatrix matrix) {
  check_lengths(matrix);
  std::array<bool, 2> seen{};
  for (Offset k = 0; k < matrix.entries(); ++k) {
    const Entry<Complex64> entry = matrix.entry(k);
    try {
      check_entry(matrix, entry, seen);
    } catch (const Error& error) {
      throw error.at(fmt::format("entry {}, at row {}, column {} (counting from 0)", k, entry.row,
                                 entry.column));
    }
  }
  return matrix;
}

}  // namespace echelon
