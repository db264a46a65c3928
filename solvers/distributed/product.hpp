#pragma once

#include <memory>

#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// y = A x, where x has A's column layout and y its row layout. It keeps no reference to the
// matrix. Collective.
template <class T>
std::unique_ptr<MatrixOperator<T>> make_product(Device& device, const HostMatrix<T>& matrix,
                                                int columns);

}  // namespace echelon
