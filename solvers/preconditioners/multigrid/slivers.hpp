#pragma once

#include <optional>

#include "solvers/preconditioners/multigrid/couplings.hpp"

namespace echelon::multigrid {

// A nearly flat element adds a large term of low rank to its rows' diagonal, so Jacobi steps barely
// move them, and aggregates cannot stand in. It shows as large entries of the wrong sign.
//
// For a symmetric matrix, this is `scale` times what the smoother should take for D^-1: the same,
// except around large entries, where it is a factored sparse approximate inverse (Kolotilina and
// Yeremin). Nothing if there are too few to matter. Collective.
std::optional<Matrix> inverse_around_slivers(const Communicator& comm, const Matrix& a,
                                             const Couplings& couplings, double scale);

}  // namespace echelon::multigrid
