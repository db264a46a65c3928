#pragma once

#include "solvers/krylov/outcome.hpp"
#include "solvers/preconditioners/relaxation/relaxation.hpp"

namespace echelon {

// Aggregation multigrid, whose hierarchy depends on the matrices and the options alone. An update
// keeps the prolongators down to the first level that has drifted too far. A matrix that
// it does not suit is a numerical error. Collective.
template <class T>
std::unique_ptr<Preconditioner<T>> make_amg(const PreconditionerTask<T>& task);

// Refuses, as bad input, options that do not fit a matrix of so many rows.
void check_amg_fits(GlobalIndex rows, bool complex, int block_size);
void check_near_nullspace_fits(GlobalIndex rows, GlobalIndex its_rows, int its_columns);

// The nonzeros of all levels over those of the finest.
double operator_complexity(std::span<const LevelSize> levels);

}  // namespace echelon
