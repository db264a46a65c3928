#pragma once

#include <optional>

#include "solvers/preconditioners/multigrid/couplings.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon::multigrid {

// What a level's rows stand for.
struct Unknowns {
  int block_size = 1;
  // What the next level must represent. With no columns, and blocks of 1, it is the constant.
  HostVectors<double> modes;
};

// The step from a level to the next.
struct Coarsening {
  Matrix prolongator;
  Matrix restrictor;
  Matrix matrix;
  Unknowns unknowns;
  bool smoothed = false;
  Pattern reached;  // that of R A, if updates are expected
};

// The Jacobi step that is applied to the prolongator.
struct Smoothing {
  double damping = 0;  // 0 for plain aggregation
  // It is left out if the next level would be far from diagonal dominance, as convection makes it.
  bool needs_dominance = false;
};

// The fraction of the largest coupling around it from which one is strong.
constexpr double strength_threshold = 0.1;

// Leaves the prolongator plain if smoothing would make the next level too dense. Returns nothing if
// the smoother alone has to do on this level. Throws a numerical error if coarsening stalls.
// Collective.
std::optional<Coarsening> coarsen(const Communicator& comm, const Matrix& a,
                                  const Couplings& couplings, const Unknowns& unknowns,
                                  Smoothing smoothing, bool is_finest, bool expects_updates);

// Gives the next level's matrix the values that go with new ones of `a`, under the same
// prolongator. False if its pattern had to change. Collective.
bool refill_coarse_matrix(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                          Coarsening& next);

// The numerical error for a matrix that multigrid cannot serve.
Error unsuited(std::string_view why);

}  // namespace echelon::multigrid
