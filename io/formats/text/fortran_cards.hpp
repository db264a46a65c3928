#pragma once

#include "io/formats/bytes/line_reader.hpp"
#include "io/formats/common/loaded_matrix.hpp"

// Numbers in columns of fixed width, as a Fortran format lays them out.
namespace echelon {

// One repeated field, such as (16I5), (1P,3D24.15) or (4(1X,E19.12)).
struct FortranFormat {
  int per_line = 1;
  int width = 0;
  int decimals = 0;
  int scale = 0;  // of kP
  char letter = 'i';
};

FortranFormat parse_fortran_format(std::string_view text);

// Each call starts on a new line. `what` names one number, as in "a pointer".
Indices read_integer_cards(LineReader& lines, const FortranFormat& format, std::int64_t count,
                           std::string_view what);
std::vector<double> read_real_cards(LineReader& lines, const FortranFormat& format,
                                    std::int64_t count, std::string_view what);

}  // namespace echelon
