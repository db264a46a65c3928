#pragma once

#include <string>
#include <string_view>

// For text that a user wrote, in a case or a data file.
namespace echelon {

std::string lower_case(std::string_view text);

// Text from a file, in backquotes and cut to a length that suits a message.
std::string excerpt(std::string_view text);

}  // namespace echelon
