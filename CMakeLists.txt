cmake_minimum_required(VERSION 3.22)
# C is enabled because FindHDF5 needs it.
project(Echelon VERSION 0.1.0 DESCRIPTION "Reproducible sparse solver for clusters" LANGUAGES C CXX)

option(ECHELON_BUILD_TESTS "Build the tests" OFF)
option(ECHELON_BUILD_BENCHMARKS "Build the benchmarks, which need PETSc" OFF)
option(ECHELON_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" ON)
set(ECHELON_CUDA AUTO CACHE STRING "Build the CUDA plugin: ON, OFF, or AUTO for where there is nvcc")
set(ECHELON_SANITIZERS "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(CompilerSettings)
include(Dependencies)
include(UnityBuild)

# Dependencies run one way: each layer uses only those before it.
add_subdirectory(base)
add_subdirectory(comm)
add_subdirectory(solvers)
add_subdirectory(engine)
add_subdirectory(options)
add_subdirectory(api)
add_subdirectory(io)
add_subdirectory(app)

add_custom_target(echelon_with_plugin)
add_dependencies(echelon_with_plugin echelon)
if(ECHELON_HAS_CUDA)
  add_dependencies(echelon_with_plugin echelon_cuda)
endif()

add_subdirectory(bindings/petsc)

include(Install)

if(ECHELON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ECHELON_HAS_CUDA AND (ECHELON_BUILD_TESTS OR ECHELON_BUILD_BENCHMARKS))
  add_subdirectory(benchmarks/gpu)
endif()
if(ECHELON_BUILD_TESTS OR ECHELON_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks/model)
endif()
if(ECHELON_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
