#pragma once

#include <string>
#include <vector>

#include "io/formats/common/format.hpp"

namespace echelon {

// What a file with named parts holds, by path.
struct Candidates {
  std::vector<std::string> matrices;
  std::vector<std::string> vectors;
  std::string_view hint;  // how to store a matrix, for a file that has none

  // The one that the path names, which may lack its first slash. With no path, the only one of the
  // wanted kind or else the one with the customary name, which `note` then tells of.
  std::string choose(const std::string& path, Wanted wanted, std::string& note) const;
  // The problem, and what there is to choose from.
  [[noreturn]] void refuse(std::string_view problem) const;
};

// "a, b, c", cut short if there are many.
std::string listed(const std::vector<std::string>& names);

}  // namespace echelon
