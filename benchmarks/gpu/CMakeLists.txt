# Apart from the other benchmark, since it needs no PETSc.
add_executable(gpu_benchmark main.cpp ../echelon_entrants.cpp ../race.cpp)
target_link_libraries(gpu_benchmark PRIVATE echelon_solvers)
add_dependencies(gpu_benchmark echelon_cuda)
