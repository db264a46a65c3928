echelon_add_test(solvers_test
  SOURCES exact_sum_test.cpp free_memory_test.cpp multigrid_test.cpp ordering_test.cpp
          preconditioner_test.cpp scale_test.cpp schedule_test.cpp sparse_test.cpp
          stopping_test.cpp updates_test.cpp
  LIBRARIES echelon_test_problems
  RANKS 1 3)

echelon_add_test(analysis_test SOURCES analysis_test.cpp LIBRARIES echelon_test_problems
  RANKS 1 2 3 5)
echelon_add_test(direct_test SOURCES direct_test.cpp LIBRARIES echelon_test_problems RANKS 1 2 5 8)

# The suite that every back end must pass.
add_library(echelon_backend_suite OBJECT
  backend/fronts_test.cpp backend/launch_test.cpp backend/operator_test.cpp backend/solver_test.cpp
  backend/suite.cpp backend/update_test.cpp)
target_link_libraries(echelon_backend_suite PUBLIC echelon_test_main echelon_test_problems)

echelon_add_test(cpu_backend_test
  SOURCES backend/cpu_devices.cpp backend/cpu_formats_test.cpp
  LIBRARIES echelon_backend_suite
  RANKS 1 2 5)

# The same suite on real GPUs. CTest lists it as skipped where there is none.
if(ECHELON_HAS_CUDA)
  echelon_add_test(gpu_backend_test
    SOURCES backend/gpu_devices.cpp
    LIBRARIES echelon_backend_suite
    RANKS 1 2)
  add_dependencies(gpu_backend_test echelon_cuda)
  set_tests_properties(gpu_backend_test_on_1 gpu_backend_test_on_2 PROPERTIES
    ENVIRONMENT_MODIFICATION ECHELON_CUDA_PLUGIN=set:$<TARGET_FILE:echelon_cuda>
    SKIP_REGULAR_EXPRESSION "skipped for want of a GPU" RESOURCE_LOCK gpu
    RESOURCE_GROUPS "")  # NCCL has busy threads, so the ranks need several cores
endif()
