#pragma once

#include <cstdint>
#include <span>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// The size of a real matrix's skew part over that of its symmetric part, beside the diagonal and in
// a sample of rows: about half a cell's Peclet number. Rows and columns for which `left_out` is not
// 0 do not count. That has this rank's and its ghosts', or is empty. Collective.
template <class T>
double skew_share(const Communicator& comm, const HostMatrix<T>& matrix,
                  std::span<const std::uint8_t> left_out = {});

}  // namespace echelon
