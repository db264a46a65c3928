#pragma once

#include <map>

#include "io/formats/common/loaded_matrix.hpp"

// Parsers from a binary file's bytes to a checked matrix. None of them opens a file or
// communicates.
namespace echelon {

// The source's path is an object's position in the file, such as /1. `info` is the text of the
// .info file beside it.
bool is_petsc(std::string_view head);
LoadedMatrix parse_petsc(std::string_view bytes, std::string_view info, const FileObject& source,
                         Wanted wanted);

// Numbers of a MATLAB v5 file, in this machine's byte order.
struct MatlabNumbers {
  std::uint32_t type = 0;
  std::size_t count = 0;
  std::string bytes;
};
// A variable's number in the file, and then that of each field on the way down to an array.
using MatlabPlace = std::vector<std::size_t>;
using ImaginaryParts = std::map<MatlabPlace, MatlabNumbers>;

bool is_matlab5(std::string_view head);
// Refuses a file whose parts do not fit inside each other, since matio trusts their sizes. Returns
// the imaginary parts of sparse arrays that have another type than their real parts, since matio
// forces them into that one.
ImaginaryParts check_matlab5(ByteSource& bytes);

}  // namespace echelon
