#pragma once

#include <array>

#include "solvers/sparse/graph_view.hpp"

namespace echelon {

// How far a square matrix's entries lie from its diagonal, in a sample of rows that their numbers
// alone pick. Distances are rounded up to powers of two.
class Reach {
 public:
  // Collective.
  Reach(const Communicator& comm, GraphView matrix);

  // That half of the rows stay within: on a grid, one plane.
  GlobalIndex of_most_rows() const;
  // The share of the entries beside the diagonal that lie further from it.
  double share_beyond(GlobalIndex distance) const;
  // The share of the rows that have an entry just before the diagonal, as the lines of a grid do.
  double share_in_runs() const;

 private:
  // Counts, by the exponent of the distance.
  std::array<std::int64_t, 64> rows_{};
  std::array<std::int64_t, 64> entries_{};
  std::int64_t in_runs_ = 0;
};

}  // namespace echelon
