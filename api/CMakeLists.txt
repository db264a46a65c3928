file(STRINGS ${PROJECT_SOURCE_DIR}/include/echelon/echelon.h abi_line REGEX "define ECHELON_ABI_VERSION")
string(REGEX MATCH "[0-9]+" abi_version "${abi_line}")

add_library(echelon_library SHARED
  arrays/caller_matrix.cpp
  arrays/caller_memory.cpp
  arrays/caller_vectors.cpp
  arrays/matrix_route.cpp
  arrays/split.cpp
  boundary.cpp
  column_groups.cpp
  handle.cpp
  held_matrix.cpp
)
target_link_libraries(echelon_library PRIVATE echelon_options PkgConfig::XxHash PUBLIC MPI::MPI_C)
target_include_directories(echelon_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(echelon_library PRIVATE ECHELON_VERSION="${PROJECT_VERSION}")
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# OpenMP's idle threads would crash if a dlclose took their code away.
target_link_options(echelon_library PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(echelon_library PROPERTIES
  OUTPUT_NAME echelon
  SOVERSION ${abi_version}
  VERSION ${abi_version}.${PROJECT_VERSION}
  LINK_DEPENDS ${exports})
