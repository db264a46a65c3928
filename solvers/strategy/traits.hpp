#pragma once

#include <optional>
#include <string>

#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_matrix.hpp"
#include "solvers/structure/saddle_point.hpp"

namespace echelon {

// The kind of problem that a matrix looks like.
enum class Family {
  other,
  easy,          // tridiagonal, or so dominant that a few iterations do
  diffusion,     // scalar and elliptic, with elements of any order, perhaps with convection
  waves,         // the same, shifted until it is indefinite
  structure,     // elliptic, with several coupled unknowns at a node
  saddle_point,  // a flow, with a constraint on its divergence
};

// What `auto` sees in a matrix. It is the same on every rank, and under any layout.
struct Traits {
  GlobalIndex rows = 0;
  Offset nonzeros = 0;
  bool complex = false;
  bool hermitian = false;  // to about five digits
  bool convects = false;   // it is real, and far from symmetric
  bool positive_diagonal = false;
  bool negative_diagonal = false;
  bool weak_diagonal = false;
  bool symmetric_pattern = false;  // nearly
  Family family = Family::other;
  // What a mass term adds to a stiffness matrix: a sum over the diagonal entry that most rows
  // exceed, to a factor of two.
  double shift = 0;
  int node_unknowns = 1;
  std::optional<SaddlePoint> saddle;
  bool suits_blocks = false;  // its incomplete factors should be in that ordering
  bool has_modes = false;     // a near-null space is given

  // So that a solve takes about as long as starting the program.
  bool is_small() const { return nonzeros <= 100'000; }
  bool has_one_sign() const { return positive_diagonal || negative_diagonal; }
  bool looks_definite() const { return hermitian && has_one_sign(); }
};

// `hermitian` saves a test, if it is known. Collective.
template <class T>
Traits traits_of(const Communicator& comm, const HostMatrix<T>& matrix,
                 const PreconditionerOptions& options,
                 std::optional<bool> hermitian = std::nullopt);

// Such as "is symmetric with a positive diagonal, and looks elliptic".
std::string describe(const Traits& traits);

}  // namespace echelon
