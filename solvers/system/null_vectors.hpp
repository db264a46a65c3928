#pragma once

#include "base/log.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_vectors.hpp"
#include "solvers/system/scales.hpp"
#include "solvers/system/traits.hpp"

namespace echelon {

// An orthonormal basis Q of what is known of a matrix's null space.
template <class W>
struct NullVectors {
  int count = 0;
  Csr<W> rows;  // this rank's rows of Q
  // U, in Q's pattern and with Q^H U = I. A residual r loses U Q^H r. Where that is only rounding,
  // U follows the rows' sizes, so that small rows do not get the rounding of large ones.
  HostArray<W> directions;
  RangeKnown range = RangeKnown::nothing;
  bool leaves_out = false;  // U Q^H b is left out, and not refused
};

// Finds or checks what `kind` names, and says so. Refuses, as bad input, vectors that the matrix
// does not annihilate. `given` has the matrix's layout. Collective.
template <class W>
NullVectors<W> null_vectors(const Communicator& comm, const HostMatrix<W>& matrix,
                            const Scales& scales, NullSpaceKind kind, const HostVectors<W>* given,
                            Log& log);

}  // namespace echelon
