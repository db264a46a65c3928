# PETSc's programs are not built with the sanitizers, so a plug-in that is would not load in them.
if(ECHELON_SANITIZERS)
  return()
endif()

set(petsc_programs ${CMAKE_CURRENT_BINARY_DIR}/programs)
if(TARGET echelon_petsc)
  add_executable(petsc_client client.cpp)
  target_link_libraries(petsc_client PRIVATE echelon_settings PkgConfig::PluginPetsc MPI::MPI_CXX)
  target_compile_options(petsc_client PRIVATE ${test_optimisation})
  set_target_properties(petsc_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${petsc_programs})
  add_dependencies(petsc_client echelon_petsc)

  # PETSc's own tutorials, from wherever it keeps them.
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" petsc_release ${PluginPetsc_VERSION})
  find_path(PETSC_TUTORIALS snes/tutorials/ex19.c NO_DEFAULT_PATH
            PATHS ${PluginPetsc_PREFIX} /usr/share/petsc/${petsc_release} $ENV{PETSC_DIR}
            PATH_SUFFIXES share/petsc/examples/src src)
  if(PETSC_TUTORIALS)
    foreach(tutorial ksp/ksp/tutorials/ex2 ksp/ksp/tutorials/ex34 ksp/ksp/tutorials/ex56
                     snes/tutorials/ex19)
      string(REGEX REPLACE "/.*/" "_" name ${tutorial})
      add_executable(${name} ${PETSC_TUTORIALS}/${tutorial}.c)
      target_link_libraries(${name} PRIVATE PkgConfig::PluginPetsc MPI::MPI_C m)
      target_compile_options(${name} PRIVATE -O0)
      set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${petsc_programs}
                            EXPORT_COMPILE_COMMANDS OFF)
      add_dependencies(petsc_client ${name})
    endforeach()
  endif()
endif()

echelon_add_test_on_one_core(petsc ${ECHELON_TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider
                             ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(petsc PROPERTIES
  ENVIRONMENT "${mpi_test_environment};ECHELON_BUILD=${PROJECT_BINARY_DIR};ECHELON_MPIEXEC=${MPIEXEC_EXECUTABLE}"
  SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in "
  TIMEOUT 600)
