# The bundle's CMakeLists.txt, which rebuild.sh drives. It builds the plugin by the rules in SOURCE,
# against the bundle's headers and libraries.
cmake_minimum_required(VERSION 3.22)
project(EchelonPlugin LANGUAGES CXX)

set(carried ${CMAKE_CURRENT_SOURCE_DIR}/carried)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH bundle)
include(${carried}/carried_flags.cmake)

set(PROJECT_SOURCE_DIR ${SOURCE})
set(ECHELON_CUDA ON)
# The node's compiler may warn where the build machine's does not.
set(ECHELON_WARNINGS_AS_ERRORS OFF)
list(APPEND CMAKE_MODULE_PATH ${SOURCE}/cmake)
include(CompilerSettings)
target_compile_definitions(echelon_settings INTERFACE ${DEFINITIONS})

find_package(Threads REQUIRED)
file(GLOB shared_libraries ${bundle}/lib/libfmt.so.* ${bundle}/lib/libmpi.so.*
     ${bundle}/lib/libgomp.so.*)
add_library(echelon_comm INTERFACE)
target_include_directories(echelon_comm SYSTEM INTERFACE ${carried})
target_compile_definitions(echelon_comm INTERFACE ${carried_definitions})
target_compile_options(echelon_comm INTERFACE ${carried_options})
target_link_libraries(echelon_comm INTERFACE echelon_settings ${carried}/libechelon_comm.a
                      ${carried}/libechelon_base.a ${shared_libraries} ${CMAKE_DL_LIBS})

add_subdirectory(${SOURCE}/solvers/cuda cuda)
target_link_options(echelon_cuda PRIVATE -s)
set_target_properties(echelon_cuda PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH $ORIGIN/../lib)
