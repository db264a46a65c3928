#pragma once

#include <vector>

#include "solvers/sparse/csr.hpp"

namespace echelon {

// The rows of a whole, symmetric pattern that tie a great many short ones.
std::vector<LocalIndex> hubs_of(const Pattern& graph);

// The rows of a whole, symmetric pattern in SuiteSparse's approximate minimum degree order. Hubs
// come last if they would make that slow.
std::vector<LocalIndex> minimum_degree(const Pattern& graph);

}  // namespace echelon
