#include "bindings/petsc/arrays.hpp"
#include "bindings/petsc/calls.hpp"
#include "bindings/petsc/types.hpp"

// PETSc makes this name from the file's, and calls it when it loads the file.
extern "C" ECHELON_API PetscErrorCode PetscDLLibraryRegister_echelon_petsc() {
  using namespace echelon::petsc;
  // The plug-in reads PETSc's private structures, which change between releases.
  PetscInt major = 0;
  PetscInt minor = 0;
  PetscCall(PetscGetVersionNumber(&major, &minor, nullptr, nullptr));
  PetscCheck(major == PETSC_VERSION_MAJOR && minor == PETSC_VERSION_MINOR, PETSC_COMM_SELF,
             PETSC_ERR_LIB, "Echelon's plug-in was built for PETSc %d.%d. Build it for this one.",
             PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR);
  PetscCall(KSPRegister("echelon", guarded<create_ksp>));
  PetscCall(PCRegister("echelon", guarded<create_pc>));
  return success;
}
