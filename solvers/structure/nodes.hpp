#pragma once

#include <optional>

#include "solvers/ordering/renumbering.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// A sum cancels at this share of its terms, which allows for a file of six digits.
constexpr double cancelled_node_share = 1e-5;
// The most that a mass term adds to a row's sum, against the sum of its magnitudes.
constexpr double heaviest_node_mass = 0.25;

// How the rows of a system of equations belong to the nodes of its mesh.
struct Nodes {
  enum class Arrangement { interleaved, by_fields };

  GlobalIndex rows = 0;
  int unknowns = 1;  // at each node; it divides the rows
  Arrangement arrangement = Arrangement::interleaved;
  // A constant in any one unknown is annihilated, but for a mass term, by the rows away from fixed
  // boundaries. So it is in solid elasticity, and not in shells. False with one unknown.
  bool annihilates_constants = false;
  // Only if some nodes lack unknowns: the numbers that the matrix's rows would have if none did.
  // All else here is about those numbers.
  std::optional<Renumbering> completion = std::nullopt;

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
// components that no entry couples, as in a vector Laplacian. Reads all rows if the sample
// shows nodes that lack unknowns. Collective.
template <class T>
Nodes find_nodes(const Communicator& comm, const HostMatrix<T>& matrix);

}  // namespace echelon
