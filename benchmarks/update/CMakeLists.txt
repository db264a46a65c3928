# Apart from the other benchmark, since it needs no PETSc.
add_executable(update_benchmark main.cpp ../race.cpp)
target_link_libraries(update_benchmark PRIVATE echelon_solvers)
