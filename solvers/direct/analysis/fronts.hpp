#pragma once

#include "solvers/direct/analysis/elimination_tree.hpp"

namespace echelon {

// Merges the tree's nodes into fronts, and numbers the rows by them. Leaves `ordering` empty.
Analysis form_fronts(const EliminationTree& tree, std::span<const LocalIndex> vertex_of_row);

}  // namespace echelon
