# It brings its own MPI, so that an emulated processor needs no library of that kind.
add_executable(kernel_hashes kernel_hashes.cpp ${PROJECT_SOURCE_DIR}/benchmarks/model/simulated_mpi.cpp
                             ${PROJECT_SOURCE_DIR}/benchmarks/model/timeline.cpp)
set_target_properties(kernel_hashes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(kernel_hashes PRIVATE echelon_solvers)
target_compile_options(kernel_hashes PRIVATE -O1)
