#pragma once

#include <optional>
#include <string>

#include "engine/placement/guidance.hpp"
#include "engine/settings/computation.hpp"
#include "solvers/sparse/shared_matrix.hpp"

namespace echelon {

// The shape of the operator that a computation applies.
struct OperatorShape {
  Layout row_layout;
  Layout column_layout;
  std::optional<Triangle> side;  // for trisolve
};

// A matrix in double precision, with what the user knows about it.
template <class W>
struct PosedMatrix {
  MatrixPointer<W> as_read;  // for validation; null where the engine need not look after it
  std::optional<std::uint64_t> seal;  // of `as_read`, if that has since moved to another layout
  MatrixPointer<W> applied;           // that matrix, its triangle or its transpose
  OperatorShape frame;
  // These may be absent, and have any layout.
  Attached attached;
  std::optional<HostVectors<W>> null_vectors;
};

// Fills in `applied` and `frame`. Refuses a matrix that does not suit the operation. Collective.
template <class W>
void derive_operator(const Communicator& comm, const Computation& computation,
                     PosedMatrix<W>& posed);

// The side of the matrix as it is stored, before any transposing.
std::optional<Triangle> stored_side(const Computation& computation, const OperatorShape& frame);

// Refuses a preconditioner's matrix of another shape than the system's.
void check_preconditioner_fits(GlobalIndex system_rows, GlobalIndex rows, GlobalIndex columns);

// Runs work whose complaints are about one input, and puts that input's name in front of them.
template <class Work>
auto about(const std::string& name, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    const bool its_fault =
        error.code() == ExitCode::bad_input || error.code() == ExitCode::numerical;
    throw its_fault ? error.at(name) : error;
  }
}

}  // namespace echelon
