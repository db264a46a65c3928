# A project of its own, for scripts/arm-check.sh: only base/, comm/ and solvers/, compiled for Arm
# against the packages that are unpacked in ARM_ROOT.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
project(EchelonArm LANGUAGES CXX)

file(REAL_PATH ../../.. PROJECT_SOURCE_DIR)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
set(ECHELON_CUDA OFF)
set(ECHELON_WARNINGS_AS_ERRORS ON)
include(CompilerSettings)
include(UnityBuild)
# The linker then drops the few calls of MPI that the simulated one lacks. The notes on the ABI are
# about GCC 10.
target_compile_options(echelon_settings INTERFACE -ffunction-sections -Wno-psabi)

find_package(OpenMP REQUIRED)

function(arm_library target headers)
  list(TRANSFORM ARGN PREPEND ${ARM_ROOT}/usr/lib/aarch64-linux-gnu/)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE ${ARM_ROOT}/usr/${headers})
  target_link_libraries(${target} INTERFACE ${ARGN})
endfunction()
arm_library(MPI::MPI_CXX include/aarch64-linux-gnu/mpich)
target_compile_definitions(MPI::MPI_CXX INTERFACE MPICH_SKIP_MPICXX)
arm_library(fmt::fmt include libfmt.so)
arm_library(PkgConfig::Highway include libhwy.so)
arm_library(PkgConfig::XxHash include libxxhash.a)
arm_library(SuiteSparse::AMD include/suitesparse libamd.a libsuitesparseconfig.a)
arm_library(SuiteSparse::CAMD include/suitesparse libcamd.a libsuitesparseconfig.a)
arm_library(METIS::METIS include libmetis.so)

add_subdirectory(${PROJECT_SOURCE_DIR}/base base)
add_subdirectory(${PROJECT_SOURCE_DIR}/comm comm)
add_subdirectory(${PROJECT_SOURCE_DIR}/solvers solvers)
add_subdirectory(.. arm)
