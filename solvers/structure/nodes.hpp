#pragma once

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// How the rows of a system of equations belong to the nodes of its mesh.
struct Nodes {
  enum class Arrangement { interleaved, by_fields };

  GlobalIndex rows = 0;
  int unknowns = 1;  // at each node; it divides the rows
  Arrangement arrangement = Arrangement::interleaved;
  // A constant in any one unknown is annihilated, but for a mass term, by the rows away from fixed
  // boundaries. So it is in solid elasticity, and not in shells. False with one unknown.
  bool annihilates_constants = false;

  GlobalIndex count() const { return rows / unknowns; }
  bool is_interleaved() const { return arrangement == Arrangement::interleaved; }
  GlobalIndex node_of(GlobalIndex row) const {
    return is_interleaved() ? row / unknowns : row % count();
  }
  int component_of(GlobalIndex row) const {
    return static_cast<int>(is_interleaved() ? row % unknowns : row / count());
  }
  GlobalIndex row_of(GlobalIndex node, int component) const {
    return is_interleaved() ? node * unknowns + component : component * count() + node;
  }
  // The number that a row would have if the unknowns were interleaved.
  GlobalIndex interleaved_row(GlobalIndex row) const {
    return node_of(row) * unknowns + component_of(row);
  }
};

// Looks at a sample of rows for up to 6 unknowns a node. Finds one for a scalar equation, and for
// components that no entry couples, as in a vector Laplacian. Collective.
template <class T>
Nodes find_nodes(const Communicator& comm, const HostMatrix<T>& matrix);

}  // namespace echelon
