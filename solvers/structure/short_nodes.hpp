#pragma once

#include <optional>

#include "solvers/structure/nodes.hpp"

namespace echelon {

// The nodes of a body in 2 or 3 dimensions, with interleaved unknowns, from whose matrix single
// rows and their columns were removed. Nothing if no node is short. Unless a sample of rows
// suggests such nodes, it reads no others. T is float or double. Collective.
template <class T>
std::optional<Nodes> find_short_nodes(const Communicator& comm, const HostMatrix<T>& matrix);

}  // namespace echelon
