# libechelon_petsc.so, wherever there is a PETSc that suits. docs/petsc.md describes it.
set(ECHELON_PETSC AUTO CACHE STRING "Build the PETSc plug-in: ON, OFF, or AUTO for where PETSc is")
if(NOT ECHELON_PETSC)
  return()
endif()

if(DEFINED ENV{PETSC_DIR})
  list(PREPEND CMAKE_PREFIX_PATH $ENV{PETSC_DIR}/$ENV{PETSC_ARCH} $ENV{PETSC_DIR})
endif()
pkg_check_modules(PluginPetsc QUIET IMPORTED_TARGET GLOBAL PETSc>=3.18)
if(PluginPetsc_FOUND)
  # PETSc's header refuses any MPI but the one that it was built with.
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES PkgConfig::PluginPetsc MPI::MPI_CXX)
  check_cxx_source_compiles([[
    #include <petscsys.h>
    static_assert(sizeof(PetscReal) == 4 || sizeof(PetscReal) == 8);
    int main() { return PetscInitializeNoArguments(); }]] ECHELON_PETSC_SUITS)
endif()
if(NOT PluginPetsc_FOUND OR NOT ECHELON_PETSC_SUITS)
  unset(ECHELON_PETSC_SUITS CACHE)
  set(lack "no PETSc from 3.18 on, with this MPI and in single or double precision, was found")
  if(NOT ECHELON_PETSC STREQUAL AUTO)
    message(FATAL_ERROR "ECHELON_PETSC is on, but ${lack}. Set PETSC_DIR and PETSC_ARCH.")
  endif()
  message(STATUS "The PETSc plug-in is left out: ${lack}")
  return()
endif()

add_library(echelon_petsc MODULE ksp.cpp matrices.cpp null_spaces.cpp pc.cpp plugin.cpp session.cpp
            stopping.cpp)
target_link_libraries(echelon_petsc PRIVATE echelon_settings echelon_library PkgConfig::PluginPetsc
                      PkgConfig::XxHash MPI::MPI_CXX nlohmann_json::nlohmann_json)
target_include_directories(echelon_petsc PRIVATE ${PROJECT_SOURCE_DIR}/include)
# PetscFinalize closes its plug-ins, though MPI may still hold callbacks into the library.
target_link_options(echelon_petsc PRIVATE LINKER:-z,nodelete)
set_target_properties(echelon_petsc PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(echelon_with_plugin echelon_petsc)

# It fits one build of PETSc, so it stays out of the packages.
install(TARGETS echelon_petsc LIBRARY DESTINATION lib COMPONENT petsc EXCLUDE_FROM_ALL)
