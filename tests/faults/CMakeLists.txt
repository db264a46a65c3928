# Preloaded into the program by end-to-end tests, to stand for file systems and nodes that fail.
add_library(echelon_faults MODULE files.cpp nfs_client.cpp node.cpp)
set_target_properties(echelon_faults PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} CXX_VISIBILITY_PRESET default)
# It is loaded into mpirun too, so it takes MPI's headers and not its library.
target_include_directories(echelon_faults PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(echelon_faults SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_definitions(echelon_faults PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_options(echelon_faults PRIVATE ${test_optimisation} -U_FORTIFY_SOURCE -Wall -Wextra)
target_link_libraries(echelon_faults PRIVATE ${CMAKE_DL_LIBS})
