// PETSc's scalars and indices, as Echelon names them.
#pragma once

#include <echelon/echelon.h>
#include <petscsys.h>

namespace echelon::petsc {

inline constexpr bool is_complex = sizeof(PetscScalar) != sizeof(PetscReal);
inline constexpr bool is_single = sizeof(PetscReal) == sizeof(float);
inline constexpr echelon_scalar scalar_type =
    is_complex ? (is_single ? ECHELON_COMPLEX64 : ECHELON_COMPLEX128)
               : (is_single ? ECHELON_FLOAT32 : ECHELON_FLOAT64);
inline constexpr echelon_index index_type = sizeof(PetscInt) == 8 ? ECHELON_INT64 : ECHELON_INT32;

inline echelon_vectors vectors_at(const PetscScalar* values, PetscInt rows, PetscInt columns = 1) {
  return {.rows = rows,
          .columns = columns,
          .values = const_cast<PetscScalar*>(values),
          .scalar = scalar_type};
}

}  // namespace echelon::petsc
