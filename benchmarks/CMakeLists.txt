pkg_check_modules(Petsc REQUIRED IMPORTED_TARGET PETSc)

add_executable(echelon_benchmark
  bandwidth.cpp
  cg_entrants.cpp
  echelon_entrants.cpp
  eigen_entrants.cpp
  main.cpp
  mkl_entrants.cpp
  petsc_entrants.cpp
  race.cpp
)
target_link_libraries(echelon_benchmark PRIVATE echelon_io echelon_engine PkgConfig::Petsc Eigen3::Eigen ${CMAKE_DL_LIBS}
                      nlohmann_json::nlohmann_json)

add_executable(petsc_benchmark petsc_client.cpp)
target_link_libraries(petsc_benchmark PRIVATE echelon_settings PkgConfig::Petsc MPI::MPI_CXX)

add_executable(petsc_peer finite_elements/petsc_peer.cpp)
target_link_libraries(petsc_peer PRIVATE echelon_settings PkgConfig::Petsc MPI::MPI_CXX)

add_subdirectory(direct)
