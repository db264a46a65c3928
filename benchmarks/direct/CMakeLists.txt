add_executable(direct_benchmark echelon.cpp main.cpp mumps.cpp pardiso.cpp suitesparse.cpp)
foreach(name IN ITEMS cholmod dmumps umfpack zmumps)
  find_library(PEER_${name} ${name} REQUIRED)
  target_link_libraries(direct_benchmark PRIVATE ${PEER_${name}})
endforeach()
target_include_directories(direct_benchmark SYSTEM PRIVATE ${AMD_INCLUDE_DIR})
target_link_libraries(direct_benchmark PRIVATE echelon_settings echelon_library MPI::MPI_CXX METIS::METIS
                      fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
