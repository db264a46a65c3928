add_library(echelon_comm STATIC
  block_server.cpp
  communicator.cpp
  halo_plan.cpp
  layout.cpp
  mpi_facts.cpp
  mpi_transport.cpp
  recovery.cpp
)
target_link_libraries(echelon_comm PUBLIC echelon_base MPI::MPI_CXX)
