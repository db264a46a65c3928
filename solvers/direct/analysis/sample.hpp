#pragma once

#include "solvers/direct/analysis/analysis.hpp"

namespace echelon {

// What a ball of rows around a random one says about the whole factor.
struct Sample {
  // Those of the ball alone in minimum degree order, times the number of such balls in the matrix.
  // That leaves out all the fill between balls, so it is too low for a matrix that is alike
  // throughout.
  double multiplications = 0;
  // True if most of the ball's entries lead out of it, as they do not in a mesh.
  bool expands = false;
};

// Only the ball is gathered, with at most `rows` rows. The result is the same on every rank and
// under any layout. Collective.
Sample sample_of(const Communicator& comm, const DistributedPattern& pattern, LocalIndex rows,
                 int seed);

}  // namespace echelon
