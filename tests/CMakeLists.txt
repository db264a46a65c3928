find_package(GTest REQUIRED)
# The system's Python is the one that has the distribution's SciPy, h5py and pytest.
find_program(ECHELON_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

# Lets many ranks share a few cores, as root too, and start quickly. Not for timing.
set(mpi_test_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
  OMP_NUM_THREADS=1
  OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_odls_base_sigkill_timeout=0
  HWLOC_PLUGINS_PATH=/nonexistent HWLOC_COMPONENTS=-linuxio PMIX_MCA_gds=hash
)

# CTest deals out the cores, each to one test at a time.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
set(core_ids "")
foreach(id RANGE 1 ${cores})
  list(APPEND core_ids "{\"id\": \"${id}\"}")
endforeach()
list(JOIN core_ids ", " core_ids)
set(CTEST_RESOURCE_SPEC_FILE ${CMAKE_CURRENT_BINARY_DIR}/cores.json CACHE INTERNAL "")
file(WRITE ${CTEST_RESOURCE_SPEC_FILE}
     "{\"version\": {\"major\": 1, \"minor\": 0}, \"local\": [{\"cores\": [${core_ids}]}]}\n")

# Ranks that share a core hand it to each other at once. Spread over the cores, they spin on one
# while their partner waits behind another test.
function(echelon_add_test_on_one_core name)
  add_test(NAME ${name} COMMAND ${ECHELON_TEST_PYTHON} -IS
           ${PROJECT_SOURCE_DIR}/tests/support/on_one_core.py ${ARGN})
  set_tests_properties(${name} PROPERTIES RESOURCE_GROUPS cores:1)
endfunction()

add_library(echelon_test_main STATIC support/mpi_main.cpp)
target_link_libraries(echelon_test_main PUBLIC echelon_comm GTest::gtest GTest::gmock)
# Test code is compiled far more often than it is waited for.
set(test_optimisation $<$<NOT:$<CONFIG:Debug>>:-O1>)
target_compile_options(echelon_test_main PUBLIC ${test_optimisation})

add_library(echelon_test_problems STATIC support/eigen_answers.cpp support/problems.cpp)
target_link_libraries(echelon_test_problems PUBLIC echelon_solvers PRIVATE Eigen3::Eigen)
target_compile_options(echelon_test_problems PRIVATE ${test_optimisation})

add_library(yield_when_idle MODULE support/yield_when_idle.cpp)
target_link_libraries(yield_when_idle PRIVATE echelon_settings ${CMAKE_DL_LIBS})

add_custom_target(unit_tests)

# A GoogleTest program, run once on each of the rank counts.
function(echelon_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES;RANKS")
  add_executable(${name} ${test_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name} PRIVATE echelon_test_main ${test_LIBRARIES})
  add_dependencies(unit_tests ${name})
  foreach(ranks IN LISTS test_RANKS)
    set(command ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${name}>)
    if(ranks EQUAL 1)  # whose threads can then race
      add_test(NAME ${name}_on_1 COMMAND ${command})
    else()
      echelon_add_test_on_one_core(${name}_on_${ranks} ${command})
    endif()
    set_tests_properties(${name}_on_${ranks} PROPERTIES
                         ENVIRONMENT "${mpi_test_environment}" LABELS unit TIMEOUT 900)
  endforeach()
endfunction()

add_subdirectory(comm)

add_subdirectory(solvers)

add_subdirectory(engine)

add_subdirectory(api)

add_subdirectory(io)

add_subdirectory(app)

add_subdirectory(wrappers)

add_subdirectory(emulated_gpu)

add_subdirectory(faults)

add_subdirectory(arm)

add_subdirectory(end_to_end)

add_subdirectory(petsc)

add_subdirectory(python)

add_subdirectory(source)
