#pragma once

#include <functional>

#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/direct/facts.hpp"
#include "solvers/direct/plan.hpp"

namespace echelon {

struct DirectRequest {
  int columns = 1;
  bool single_precision = false;  // of the factor, whatever the matrix's
  bool plan_is_fresh = false;     // it was made from these very values, and needs no check
  // Otherwise, and always in single precision, only a pivot that is as good as zero is null, and it
  // is replaced by a small one.
  bool detects_singularity = true;
  double null_size = 0;  // of the largest scaled pivot that is detected as null; 0 for the usual
  // Now and then, with the part of this rank's work that is done. It may be empty.
  std::function<void(double)> progress;
};

// The inverse of a matrix, by a multifrontal factorisation with threshold pivoting. For a singular
// matrix it is a generalised inverse G, with A G A = A, which leaves the unknowns of null pivots 0.
template <class T>
struct DirectInverse {
  std::unique_ptr<Operator<T>> op;
  FactorFacts facts;
  std::shared_ptr<const DirectPlan> plan;  // that was used in the end
  double smallest_pivot = 0;               // scaled, and not null
};

// `plan` is that of this matrix or of any with its pattern, or null. It is made anew only if these
// values do not suit it. Overflow is a numerical error. It keeps no reference to the matrix.
// Collective.
template <class T>
DirectInverse<T> factor_directly(Device& device, const HostMatrix<T>& matrix,
                                 std::shared_ptr<const DirectPlan> plan,
                                 const DirectRequest& request, Log& log);

}  // namespace echelon
