// What the plug-in's files share in calling PETSc, and in being called by it.
#pragma once

#include <petscksp.h>

#include <exception>
#include <new>

namespace echelon::petsc {

// PETSc has a name for this only from 3.19 on.
inline constexpr PetscErrorCode success{};

inline PetscObject object(void* handle) { return static_cast<PetscObject>(handle); }

// `Function`, for PETSc's C to call: an exception becomes a PETSc error.
template <auto Function, class... Arguments>
PetscErrorCode guarded(Arguments... arguments) {
  try {
    return Function(arguments...);
  } catch (const std::bad_alloc&) {
    SETERRQ(PETSC_COMM_SELF, PETSC_ERR_MEM, "Echelon's plug-in ran out of memory");
  } catch (const std::exception& error) {
    SETERRQ(PETSC_COMM_SELF, PETSC_ERR_LIB, "Echelon's plug-in failed: %s", error.what());
  }
}

// Collective. Makes each flag true on all ranks if it is on any.
template <class... Flags>
PetscErrorCode on_any_rank(MPI_Comm comm, Flags&... flags) {
  int values[] = {flags...};
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, values, sizeof...(flags), MPI_INT, MPI_LOR, comm));
  const int* next = values;
  ((flags = *next++ != 0), ...);
  return success;
}

// Unlike VecSet, it takes a NaN in a debugging build of PETSc too.
inline PetscErrorCode fill(Vec vector, PetscReal value) {
  PetscInt rows = 0;
  PetscScalar* entries = nullptr;
  PetscCall(VecGetLocalSize(vector, &rows));
  PetscCall(VecGetArrayWrite(vector, &entries));
  for (PetscInt i = 0; i < rows; ++i) entries[i] = value;
  PetscCall(VecRestoreArrayWrite(vector, &entries));
  return success;
}

}  // namespace echelon::petsc
