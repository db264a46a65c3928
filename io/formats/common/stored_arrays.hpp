#pragma once

#include <optional>
#include <string>

#include "comm/index.hpp"
#include "io/formats/common/symmetry.hpp"

namespace echelon {

// Which datasets hold a matrix, and how. A line is a row of the `_rows` kinds, else a column.
struct StoredArrays {
  enum class Kind { sparse_rows, sparse_columns, dense_rows, dense_columns };

  Kind kind = Kind::sparse_rows;
  GlobalIndex rows = 0;
  GlobalIndex columns = 0;
  // The datasets' paths from the group. Dense kinds have only values, and a matrix without entries
  // may have none at all.
  std::string pointers;
  std::string indices;
  std::string values;
  std::string lines;  // the line of each pointer or, where there are no pointers, of each entry
  bool interleaved = false;  // complex values, stored as twice as many real ones
  bool iso = false;          // one value stands for all entries
  bool vector = false;       // sparse, with `lines` and no `indices`
  bool filled = false;       // the dataset `fill_value` stands for all that is not stored
  Symmetry symmetry = Symmetry::general;
  bool upper = false;  // which triangle a symmetry stores
  std::optional<Offset> promised_entries;
  std::string note;         // what had to be assumed
  bool unlabelled = false;  // its transpose would be stored alike

  bool dense() const { return kind == Kind::dense_rows || kind == Kind::dense_columns; }
  bool by_columns() const { return kind == Kind::sparse_columns; }
};

// From the JSON of a Binsparse group's attribute.
StoredArrays parse_binsparse_descriptor(const std::string& text);

}  // namespace echelon
