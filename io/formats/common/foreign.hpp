#pragma once

#include <optional>
#include <string_view>

#include "base/error.hpp"

// Formats that Echelon knows but does not read. Each error names one, with the line that converts
// it.
namespace echelon {

// For a file with a signature.
std::optional<Error> foreign_format(std::string_view head);
// JLD and JLD2, whose plain arrays can be read as HDF5.
bool is_julia_file(std::string_view head);
Error octave_file();
// For a table of text that is given as a matrix.
Error bare_columns_as_matrix(std::string_view head);

// Octave's text is a table only if it holds one full real matrix. Refuses any other.
class OctaveWatch {
 public:
  void see(std::string_view line);
  bool seen() const { return variables_ > 0; }

 private:
  bool after_name_ = false;
  int variables_ = 0;
};

}  // namespace echelon
