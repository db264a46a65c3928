#pragma once

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

enum class Transpose { no, yes, conjugate };

// The transpose, built explicitly, with the two layouts exchanged. Collective.
template <class T>
HostMatrix<T> transposed(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated);

// Gives the transpose of a matrix with the same pattern this one's values. Collective.
template <class T>
void refill_transposed(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated,
                       HostMatrix<T>& result);

}  // namespace echelon
