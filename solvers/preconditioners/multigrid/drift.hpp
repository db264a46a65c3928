#pragma once

#include "solvers/preconditioners/multigrid/couplings.hpp"

namespace echelon::multigrid {

// D^-1 A of a level when it was coarsened. The aggregates and the prolongator depend on nothing
// else, so they serve any matrix whose D^-1 A has stayed near it.
class CoarsenedRows {
 public:
  CoarsenedRows(const Matrix& a, const Couplings& couplings);

  // Whether a matrix with the same pattern has. Collective.
  bool are_near(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                bool is_finest) const;

 private:
  HostArray<std::int16_t> entries_;  // in fixed point
};

}  // namespace echelon::multigrid
