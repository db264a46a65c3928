#pragma once

#include <optional>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// Factors for this rank's rows under which a real matrix may be symmetric, as one is whose rows
// were divided by their volumes or negated. They follow from a spanning tree, so the caller must
// test the scaled matrix. Most other matrices are refused within a few rows. Collective.
template <class T>
std::optional<std::vector<double>> symmetrising_scales(const Communicator& comm,
                                                       const HostMatrix<T>& matrix);

}  // namespace echelon
