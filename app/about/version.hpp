#pragma once

#include <string>

namespace echelon {

// Such as "0.1.0".
std::string version();

// The version, the commit and the libraries, on several lines.
std::string build_description();

}  // namespace echelon
