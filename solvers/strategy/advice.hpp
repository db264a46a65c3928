#pragma once

#include <string>

#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// For a user whose own settings have failed: what the matrix is, and what suits it. Collective.
template <class T>
std::string fitting_advice(const Communicator& comm, const HostMatrix<T>& matrix,
                           const SolverOptions& failed);

}  // namespace echelon
