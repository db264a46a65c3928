#pragma once

#include <memory>
#include <optional>

#include "solvers/preconditioners/multigrid/aggregation.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon::multigrid {

// What a level's rows stand for.
struct Unknowns {
  int block_size = 1;
  // What the next level must represent. With no columns, and blocks of 1, it is the constant.
  HostVectors<double> modes;
};

struct BlockMatrix;

// The step from a level to the next.
struct Coarsening {
  Matrix prolongator;
  Matrix restrictor;
  Matrix matrix;
  Unknowns unknowns;
  bool smoothed = false;
  Pattern reached;                                        // that of R A, if updates are expected
  std::shared_ptr<const BlockMatrix> prolongator_blocks;  // in its place, on a level with modes
};

// The Jacobi step that is applied to the prolongator.
struct Smoothing {
  double damping = 0;  // 0 for plain aggregation; otherwise only levels with modes heed its value
  // It is left out, from R or from both, if the next level would be far from diagonal dominance, as
  // convection makes it.
  bool needs_dominance = false;
};

// Where a coarsening stands, and what is wanted of it later.
struct Prospects {
  bool is_finest;
  bool expects_updates;
  GlobalIndex least_rows;  // of a rank, on the next level
};

// The fraction of the largest coupling around it from which one is strong.
constexpr double strength_threshold = 0.1;

// Leaves the prolongator plain if smoothing would make the next level too dense. Returns nothing if
// the smoother alone has to do on this level. Throws a numerical error if coarsening stalls.
// Collective.
std::optional<Coarsening> coarsen(const Communicator& comm, const Matrix& a,
                                  const Couplings& couplings, Smoothing smoothing,
                                  Prospects prospects);

// Gives the next level's matrix the values that go with new ones of `a`, under the same
// prolongator. False if its pattern had to change. Collective.
bool refill_coarse_matrix(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                          Coarsening& next);

// The numerical error for a matrix that multigrid cannot serve.
Error unsuited(std::string_view why);

// The limits that hold with modes too. Those that take a communicator are collective.

// Throws if aggregates with `width` coarse unknowns each leave too much to the next level.
void check_progress(const Matrix& a, const Aggregates& aggregates, int width, bool is_finest);
Offset most_coarse_nonzeros(Offset fine);
Error too_dense(Offset nonzeros);
// A row that is tied to a great many aggregates would tie them all to each other. `plain_work` is
// the products in A P for a plain prolongator.
bool spreads_too_far(const Communicator& comm, const Matrix& a, const Matrix& p, Offset plain_work);
bool is_nearly_dominant(const Communicator& comm, const Matrix& a);
// An aggregate that is a whole floating body has no stiffness, and must not be divided by noise.
void clear_cancelled_rows(const Communicator& comm, const Couplings& fine, Coarsening& next);

}  // namespace echelon::multigrid
