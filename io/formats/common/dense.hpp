#pragma once

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

// For a file that holds a matrix where vectors are wanted, or the reverse. All are collective.
namespace echelon {

// The matrix's columns, under Layout::even. Refuses what is plainly an operator: a sparse matrix
// that is square or very wide.
template <class T>
HostVectors<T> as_vectors(const Communicator& comm, const HostMatrix<T>& matrix);

// The matrix with these columns. Zeros are kept as entries.
template <class T>
HostMatrix<T> as_matrix(const Communicator& comm, const HostVectors<T>& vectors);

}  // namespace echelon
