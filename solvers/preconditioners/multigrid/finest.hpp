#pragma once

#include "solvers/backend/device.hpp"
#include "solvers/preconditioners/multigrid/coarsening.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/structure/nodes.hpp"

// The finest level, as set-up wants it: in double precision, under a contiguous layout, and with
// all of a node's unknowns in consecutive rows. Those that were removed come back as decoupled
// rows. T is float or double.
namespace echelon::multigrid {

constexpr int most_modes = 32;

// The options' nodes, or else the matrix's. Collective.
template <class T>
Nodes nodes_for(const Communicator& comm, const MultigridOptions& options,
                const HostMatrix<T>& given);

// It is made in `copy`, unless it is the one given. Collective.
template <class T>
const Matrix& finest_matrix(const Communicator& comm, const HostMatrix<T>& given,
                            const Nodes& nodes, Matrix& copy);

// The matrix that takes a vector of the finest level back to the given rows.
template <class T>
HostMatrix<T> from_finest(const Nodes& nodes, const Layout& finest, const Layout& given);

// Collective.
Unknowns finest_unknowns(Device& device, const MultigridOptions& options, const Nodes& nodes,
                         const Matrix& a);

}  // namespace echelon::multigrid
