#pragma once

#include "solvers/preconditioners/multigrid/aggregation.hpp"
#include "solvers/preconditioners/multigrid/blocks.hpp"
#include "solvers/sparse/host_vectors.hpp"

// Coarsening with several unknowns a node, or several vectors that the coarse level must represent.
namespace echelon::multigrid {

// Aggregates of whole nodes, given for this rank's `rows` only. A row is left out if `is_loose` is
// 0 for it, and not 1. Collective.
Aggregates aggregate_nodes(const Communicator& comm, const BlockMatrix& a, const Layout& rows,
                           std::span<const double> is_loose, double threshold);

struct Tentative {
  Matrix prolongator;         // has orthonormal columns, or zero ones where modes are dependent
  HostVectors<double> modes;  // which it maps to the fine ones
};

// One coarse unknown for each aggregate and mode, from a QR factorisation of the aggregate's part
// of the modes. Collective.
Tentative fit_modes(const Communicator& comm, const Aggregates& aggregates,
                    const HostVectors<double>& modes, GlobalIndex least_rows);

}  // namespace echelon::multigrid
