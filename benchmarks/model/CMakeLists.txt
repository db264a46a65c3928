# Apart from the other benchmarks, since it needs no peer and brings its own MPI.
add_executable(scaling_model main.cpp path_profile.cpp simulated_mpi.cpp sweeps.cpp timeline.cpp
                             whole_solves.cpp)
target_link_libraries(scaling_model PRIVATE echelon_engine CLI11::CLI11)
