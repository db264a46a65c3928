#pragma once

#include <string_view>

#include "benchmarks/model/timeline.hpp"

namespace echelon {

// Prints a phase's critical path as a tree of calls, on standard error. Work counts for the
// function that next calls MPI. It needs `addr2line`.
void print_path_profile(std::string_view title, const PhaseCost& cost);

}  // namespace echelon
