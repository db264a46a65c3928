#pragma once

#include "io/formats/common/loaded_matrix.hpp"

// Parsers from text to a checked matrix. None of them opens a file or communicates.
namespace echelon {

// Harwell-Boeing and Rutherford-Boeing. For vectors it gives the right-hand sides, if there are
// any.
bool is_harwell_boeing(std::string_view head);
LoadedMatrix parse_harwell_boeing(ByteSource& bytes, Wanted wanted);

// `path` chooses columns, as in 2 or 2-4.
bool is_text_columns(std::string_view head);
LoadedMatrix parse_text_columns(ByteSource& bytes, std::string_view path);

}  // namespace echelon
