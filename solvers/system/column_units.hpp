#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// Given the exponents e of a matrix's nonzeros, the g of this rank's columns that, with the best f
// for the rows, makes the sum of (e_ij - f_i - g_j)^2 small (Curtis and Reid). Unlike a scaling by
// largest entries, it undoes any rough scaling that the matrix was given. It gives up with
// nothing unless a first, rough answer `is_promising`. Collective.
std::optional<std::vector<std::int16_t>> column_units(
    const Communicator& comm, HostMatrix<double> exponents,
    const std::function<bool(const std::vector<std::int16_t>&)>& is_promising);

}  // namespace echelon
