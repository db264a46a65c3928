#pragma once

#include <span>
#include <string_view>

#include "comm/index.hpp"

namespace echelon {

// Plans a product and a lower triangular solve for each rank count, and prints their messages,
// volume and modelled critical path as a table. Nothing is timed.
void print_sweeps(std::string_view kind, GlobalIndex size, std::span<const int> rank_counts);

}  // namespace echelon
