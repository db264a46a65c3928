#pragma once

#include <functional>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// Adds the rows from `first` to before `end`. Several threads may call it at once.
using AddRows = std::function<void(MatrixBuilder<double>&, GlobalIndex first, GlobalIndex end)>;

// A square matrix in the even layout, with room for `row_length` entries a row. Collective.
HostMatrix<double> build_row_by_row(const Communicator& comm, GlobalIndex rows, Offset row_length,
                                    const AddRows& add_rows);

}  // namespace echelon
