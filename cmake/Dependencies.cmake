# A conda compiler has a C library of its own, so the system's headers and libraries must stay out.
set(built_in_conda OFF)
if(DEFINED ENV{CONDA_PREFIX})
  set(conda_prefix $ENV{CONDA_PREFIX})
  cmake_path(IS_PREFIX conda_prefix ${CMAKE_CXX_COMPILER} NORMALIZE built_in_conda)
endif()
if(built_in_conda)
  list(APPEND CMAKE_PREFIX_PATH ${conda_prefix})
  list(APPEND CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS C CXX)

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(XxHash REQUIRED IMPORTED_TARGET libxxhash)

# For libraries that have no CMake files, as SuiteSparse has none before version 7.
function(echelon_find_plain_library target name)
  string(TOUPPER ${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${name}.h PATH_SUFFIXES ${ARGN} REQUIRED)
  find_library(${prefix}_LIBRARY ${name} REQUIRED)
  add_library(${target} UNKNOWN IMPORTED)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${prefix}_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${${prefix}_INCLUDE_DIR})
endfunction()
echelon_find_plain_library(SuiteSparse::AMD amd suitesparse)
echelon_find_plain_library(SuiteSparse::CAMD camd suitesparse)
echelon_find_plain_library(METIS::METIS metis metis)

# Later versions take fmt::format out of core.h, which earlier ones compile much faster.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_options(fmt::fmt INTERFACE "SHELL:-include fmt/format.h")
endif()

# yaml-cpp gained its namespaced target in 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

# PT-Scotch 7 or later, for `partition: graph`.
set(ECHELON_PTSCOTCH AUTO CACHE STRING "Use PT-Scotch: ON, OFF, or AUTO for where it is installed")
if(ECHELON_PTSCOTCH)
  find_path(PTSCOTCH_INCLUDE_DIR ptscotch.h PATH_SUFFIXES scotch)
  find_library(PTSCOTCH_LIBRARY ptscotch)
  find_library(PTSCOTCH_ERROR_LIBRARY ptscotcherr)
  find_library(SCOTCH_LIBRARY scotch)
  if(PTSCOTCH_INCLUDE_DIR)
    file(STRINGS ${PTSCOTCH_INCLUDE_DIR}/ptscotch.h ptscotch_is_recent
         REGEX SCOTCH_contextBindDgraph)
  endif()
  if(ptscotch_is_recent AND PTSCOTCH_LIBRARY AND PTSCOTCH_ERROR_LIBRARY AND SCOTCH_LIBRARY)
    add_library(PTScotch INTERFACE IMPORTED)
    target_link_libraries(PTScotch INTERFACE
                          ${PTSCOTCH_LIBRARY} ${SCOTCH_LIBRARY} ${PTSCOTCH_ERROR_LIBRARY})
  elseif(ECHELON_PTSCOTCH STREQUAL AUTO)
    message(STATUS "PT-Scotch 7 was not found, so `partition: graph` is left out")
  else()
    message(FATAL_ERROR "PT-Scotch 7 was not found (apt: libptscotch-dev): set CMAKE_PREFIX_PATH.")
  endif()
endif()

# The rest is for the program and its files.
if(ECHELON_LIBRARY_ONLY)
  return()
endif()

set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "Echelon needs the parallel HDF5 (apt: libhdf5-openmpi-dev, "
                      "dnf: hdf5-openmpi-devel, pacman: hdf5-openmpi), or set HDF5_ROOT.")
endif()

find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(CLI11 REQUIRED)

echelon_find_plain_library(LZF::LZF lzf liblzf)
