add_library(echelon_comm STATIC
  block_server.cpp
  communicator.cpp
  halo_plan.cpp
  layout.cpp
  mpi_facts.cpp
  mpi_transport.cpp
  recovery.cpp
  threading/cpus.cpp
  threading/rank_threads.cpp
  threading/share.cpp
  threading/trial.cpp
  threading/variables.cpp
)
target_link_libraries(echelon_comm PUBLIC echelon_base MPI::MPI_CXX PRIVATE OpenMP::OpenMP_CXX)
