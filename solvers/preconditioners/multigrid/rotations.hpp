#pragma once

#include "solvers/backend/device.hpp"
#include "solvers/preconditioners/multigrid/row_sums.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon::multigrid {

// The rigid rotations of the elastic body whose stiffness matrix this is, to a few percent, from
// the matrix alone. It has `dimension` consecutive rows a node. No columns if it is no such body.
// Collective.
HostVectors<double> find_rotations(Device& device, const Matrix& a, int dimension);

}  // namespace echelon::multigrid
