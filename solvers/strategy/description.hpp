#pragma once

#include <string>

#include "comm/index.hpp"
#include "solvers/settings/solver_options.hpp"

// What a rung is, for those who report it.
namespace echelon {

// Such as "gmres(30) with ilut (drop 0.001, fill 10, matching, amd ordering)".
std::string describe(const SolverOptions& rung);

// An estimate of a solver's memory, beyond the matrix and a direct factor, for so many rows and
// nonzeros. It counts `auto` as its first rung.
std::int64_t solver_bytes(const SolverOptions& options, GlobalIndex rows, Offset nonzeros,
                          int columns, std::size_t entry_bytes);

}  // namespace echelon
