#pragma once

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon {

// A x on the host with the plain loop, for set-up. x has A's column layout. Collective.
template <class T>
HostVectors<T> multiply(const Communicator& comm, const HostMatrix<T>& a, const HostVectors<T>& x);

// Vectors under `layout`, whose local row i is row picked[i] of x. Collective.
HostVectors<double> picked_rows(const Communicator& comm, const HostVectors<double>& x,
                                const Layout& layout, std::span<const GlobalIndex> picked);

}  // namespace echelon
