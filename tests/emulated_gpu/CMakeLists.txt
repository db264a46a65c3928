# The emulated device, and the plugin built for it. Nothing here is ever installed.
set(missing "")
find_package(Boost QUIET CONFIG COMPONENTS context)
find_package(CUDAToolkit QUIET)
find_path(ECHELON_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NOT ECHELON_HAS_CUDA)
  set(missing "the CUDA toolkit (see docs/building.md)")
elseif(NOT ECHELON_NCCL_INCLUDE_DIR)
  set(missing "nccl.h (install NCCL, or set ECHELON_NCCL_INCLUDE_DIR)")
elseif(NOT TARGET Boost::context)
  set(missing "Boost.Context (apt: libboost-context-dev)")
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(missing "GCC")
endif()

if(missing)
  file(REMOVE ${CMAKE_CURRENT_BINARY_DIR}/environment)
  message(NOTICE "note: the emulated GPU is left out, since it needs ${missing}")
  # Skipped, except in CI, where it fails.
  add_test(NAME emulated_gpu COMMAND sh -c [[echo "$0"; test "$CI" = true || exit 77; exit 1]]
           "the emulated GPU was not built: it needs ${missing}")
  set_tests_properties(emulated_gpu PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# Apart from the product's libraries, so that nothing finds these unless it is told to.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/emulated_gpu/lib)
set(emulated_gpu_environment
  ECHELON_CUDA_PLUGIN=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libechelon_cuda_emulated.so
  ECHELON_CUSPARSE_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcusparse.so.12
  ECHELON_NCCL_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libnccl.so.2)
list(JOIN emulated_gpu_environment "\n" lines)
file(CONFIGURE OUTPUT environment CONTENT "${lines}\n")

add_library(emulated_runtime SHARED
  device/access_hooks.cpp
  device/control.cpp
  device/intrinsics.cpp
  device/memory.cpp
  device/planted.cpp
  device/queues.cpp
  device/races.cpp
  device/scheduler.cpp
  doubles/runtime_device.cpp
  doubles/runtime_memory.cpp
  doubles/runtime_streams.cpp)
target_include_directories(emulated_runtime SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS}
                           ${ECHELON_NCCL_INCLUDE_DIR})
target_link_libraries(emulated_runtime PUBLIC echelon_settings fmt::fmt MPI::MPI_CXX
                      PRIVATE Boost::context)
# Symbols are bound at once, because binding one later takes more stack than a fiber has.
target_link_options(emulated_runtime PUBLIC LINKER:-z,now,--no-undefined
                    PRIVATE LINKER:-Bsymbolic-functions,-z,nodelete)
target_compile_options(emulated_runtime PRIVATE -fno-semantic-interposition -fno-plt)

add_library(emulated_cusparse SHARED
  doubles/cusparse_operands.cpp doubles/cusparse_products.cpp doubles/cusparse_solves.cpp)
set_target_properties(emulated_cusparse PROPERTIES OUTPUT_NAME cusparse SOVERSION 12)
add_library(emulated_nccl SHARED doubles/nccl.cpp doubles/nccl_exchange.cpp)
set_target_properties(emulated_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
target_link_libraries(emulated_cusparse PUBLIC emulated_runtime)
target_link_libraries(emulated_nccl PUBLIC emulated_runtime)
set_target_properties(emulated_runtime emulated_cusparse emulated_nccl PROPERTIES
                      CXX_VISIBILITY_PRESET default)

# Code that runs on fibers cannot take a sanitizer, whose checks the emulation replaces. The flags
# come after the project's own because they are those of a later library.
add_library(emulated_unsanitized INTERFACE)
target_compile_options(emulated_unsanitized INTERFACE -fno-sanitize=all)
target_link_libraries(emulated_runtime PRIVATE emulated_unsanitized)

# A library of .cu files, compiled by g++ so that each access to memory is announced.
function(add_emulated_kernels name)
  add_library(${name} OBJECT ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
    "-fno-sanitize=all;-fsanitize=thread;--param=tsan-instrument-func-entry-exit=0")
  target_compile_definitions(${name} PRIVATE ECHELON_EMULATED_GPU)
  target_compile_options(${name} PRIVATE -O1 -fno-plt -Wno-unknown-pragmas)
  target_link_libraries(${name} PUBLIC emulated_runtime)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# The host half is the very objects of the real plugin.
get_property(kernel_sources GLOBAL PROPERTY ECHELON_CUDA_SOURCES)
list(FILTER kernel_sources INCLUDE REGEX "\\.cu$")
add_emulated_kernels(emulated_kernels ${kernel_sources})
add_library(echelon_cuda_emulated MODULE)
target_link_libraries(echelon_cuda_emulated PRIVATE echelon_cuda_host emulated_kernels)

add_custom_target(emulated_gpu DEPENDS echelon_cuda_emulated emulated_cusparse emulated_nccl)

add_emulated_kernels(planted_kernels planted_kernels.cu)
add_executable(planted_faults planted_faults.cpp)
set_target_properties(planted_faults PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(planted_faults PRIVATE planted_kernels emulated_cusparse emulated_nccl
                      echelon_comm)

list(APPEND mpi_test_environment ${emulated_gpu_environment})
echelon_add_test(emulated_backend_test
  SOURCES emulated_devices.cpp host_waits_test.cpp
  LIBRARIES echelon_backend_suite emulated_runtime
  RANKS 1 2 3 4)
add_dependencies(emulated_backend_test emulated_gpu)
# The largest problems try the kernels' limits, which more ranks only move further off.
set_property(TEST emulated_backend_test_on_3 emulated_backend_test_on_4 APPEND PROPERTY
             ENVIRONMENT GTEST_FILTER=-*Large*:*Long*)

echelon_add_test(device_arrays_test
  SOURCES device_arrays_test.cpp
  LIBRARIES echelon_library emulated_runtime
  RANKS 1 3)
add_dependencies(device_arrays_test emulated_gpu)
