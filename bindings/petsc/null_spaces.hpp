#pragma once

#include <cstdint>
#include <vector>

#include "bindings/petsc/arrays.hpp"
#include "bindings/petsc/calls.hpp"

namespace echelon::petsc {

// This rank's rows of the vectors that span a MatNullSpace, the constant included.
class SpanningVectors {
 public:
  // Collective. `space` may be null.
  PetscErrorCode read(MatNullSpace space, PetscInt rows);
  // Null if there are no vectors.
  const echelon_vectors* get() const { return view_.columns > 0 ? &view_ : nullptr; }
  // Programs often make the same space anew for each matrix, so its identity would tell too little.
  std::uint64_t hash() const;

 private:
  std::vector<PetscScalar> values_;
  echelon_vectors view_{};
};

}  // namespace echelon::petsc
