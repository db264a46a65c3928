#pragma once

#include "benchmarks/race.hpp"
#include "solvers/backend/device.hpp"
#include "solvers/settings/solver_options.hpp"

// Each library's entrants for a problem, which must outlive them. Collective.
namespace echelon::benchmark {

inline const PreconditionerOptions ic0_in_blocks{.kind = PreconditionerKind::ic0,
                                                 .ordering = Ordering::blocks};

// All that a solve of the program does counts in its time, moving the rows there and back too.
Entrant echelon_cg(std::string name, Device& device, const Problem& problem,
                   const PreconditionerOptions& preconditioner, int threads = 1);
// A product or a triangular solve, with the partition that `auto` would choose.
Entrant echelon_entrant(std::string name, Device& device, const Problem& problem);
// Echelon as its own peer: with every row on rank 0, and with one column after another.
Entrant on_one_rank(Device& device, const Problem& problem);
Entrant column_by_column(Device& device, const Problem& problem);

// These two have none on several ranks, or for a Krylov solve.
std::vector<Entrant> eigen_entrants(const Communicator& comm, const Problem& problem);
std::vector<Entrant> mkl_entrants(const Communicator& comm, const Problem& problem);
// Of the libmkl_rt that MKL_LIBRARY names. Empty without that variable, and MKL then stays out.
std::string mkl_version();

// Starts PETSc and ends it.
class Petsc {
 public:
  explicit Petsc(const Communicator& comm);
  ~Petsc();
  Petsc(const Petsc&) = delete;
  Petsc& operator=(const Petsc&) = delete;

  static std::string version();
  // None for a triangular solve on several ranks, which PETSc does not have.
  std::vector<Entrant> entrants(const Problem& problem) const;
  // CG, set-up included, with the preconditioner that PETSc's command-line `options` describe.
  Entrant cg_with(std::string name, const Problem& problem, const std::string& options) const;

 private:
  const Communicator& comm_;
};

// CG with multigrid: Echelon's first, then BoomerAMG and GAMG.
std::vector<Entrant> amg_entrants(Device& device, const Petsc& petsc, const Problem& problem);

}  // namespace echelon::benchmark
