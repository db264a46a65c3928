#pragma once

#include <optional>

#include "io/formats/common/symmetry.hpp"
#include "solvers/sparse/triangle.hpp"

// For a file that holds one triangle of a symmetric matrix and does not say so. Both are
// collective.
namespace echelon {

// The side of a square matrix that has nonzeros, if the other has none.
template <class T>
std::optional<Triangle> lone_triangle(const Communicator& comm, const HostMatrix<T>& matrix);

// The matrix with its fuller triangle mirrored. Nonzeros in the other one, such as those of whole
// diagonal blocks, are refused unless they agree with it.
template <class T>
HostMatrix<T> with_both_triangles(const Communicator& comm, const HostMatrix<T>& matrix,
                                  Symmetry symmetry);

}  // namespace echelon
