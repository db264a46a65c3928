#include "bindings/petsc/null_spaces.hpp"

#include <xxhash.h>

#include <span>

namespace echelon::petsc {

PetscErrorCode SpanningVectors::read(MatNullSpace space, PetscInt rows) {
  if (space == nullptr) return success;
  PetscBool has_constant = PETSC_FALSE;
  PetscInt count = 0;
  const Vec* vectors = nullptr;
  PetscCall(MatNullSpaceGetVecs(space, &has_constant, &count, &vectors));
  const PetscInt columns = count + (has_constant ? 1 : 0);
  values_.reserve(static_cast<std::size_t>(rows) * columns);
  values_.assign(has_constant ? rows : 0, 1);
  for (Vec vector : std::span(vectors, count)) {
    PetscInt length = 0;
    const PetscScalar* entries = nullptr;
    PetscCall(VecGetLocalSize(vector, &length));
    PetscCheck(length == rows, PETSC_COMM_SELF, PETSC_ERR_ARG_SIZ,
               "A vector of a null space has %" PetscInt_FMT
               " rows here, and its matrix %" PetscInt_FMT,
               length, rows);
    PetscCall(VecGetArrayRead(vector, &entries));
    values_.insert(values_.end(), entries, entries + rows);
    PetscCall(VecRestoreArrayRead(vector, &entries));
  }
  view_ = vectors_at(values_.data(), rows, columns);
  return success;
}

std::uint64_t SpanningVectors::hash() const {
  return XXH3_64bits_withSeed(values_.data(), values_.size() * sizeof(PetscScalar), view_.columns);
}

}  // namespace echelon::petsc
