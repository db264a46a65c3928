#pragma once

#include "solvers/generators/generators.hpp"

// Stokes flow in a cube of `size` cells along each side, on the staggered grid of Harlow and Welch.
// Three faces are walls and those opposite are open, so the pressure is determined and every
// right-hand side has an answer. A cell's unknowns are consecutive: the velocities through its
// three upper faces, and its pressure.
namespace echelon {

// Refuses an impossible size as bad input, as does the one below.
GeneratedSize stokes_size(GlobalIndex size);

// Collective.
HostMatrix<double> stokes_matrix(const Communicator& comm, GlobalIndex size);

}  // namespace echelon
