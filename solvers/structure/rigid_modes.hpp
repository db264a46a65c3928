#pragma once

#include "solvers/sparse/host_vectors.hpp"
#include "solvers/structure/nodes.hpp"

namespace echelon {

// The translations and rotations of a body in 2 or 3 dimensions, under this layout of its rows.
// `coordinates` has a row for each node, and a column for each of its unknowns. Collective.
HostVectors<double> rigid_body_modes(const Communicator& comm,
                                     const HostVectors<double>& coordinates, const Nodes& nodes,
                                     const Layout& layout);

}  // namespace echelon
