#pragma once

#include <vector>

#include "solvers/sparse/csr.hpp"

namespace echelon {

// The rows of a whole, symmetric pattern in SuiteSparse's approximate minimum degree order. Hubs,
// the rows that tie a great many short ones, come last if they would make that slow.
std::vector<LocalIndex> minimum_degree(const Pattern& graph);

}  // namespace echelon
