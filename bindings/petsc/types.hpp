// The constructors of the two types that the plug-in registers.
#pragma once

#include <petscksp.h>

namespace echelon::petsc {

PetscErrorCode create_ksp(KSP ksp);
PetscErrorCode create_pc(PC pc);

}  // namespace echelon::petsc
