set(plugin_sources
  cards.cpp
  courier.cpp
  cuda_device.cpp
  cusparse_api.cpp
  cusparse_objects.cpp
  cusparse_operators.cpp
  front_kernel.cu
  gang_plan.cpp
  graph.cpp
  joined_kernel.cu
  launcher.cpp
  native_fronts.cpp
  native_product.cpp
  native_triangle.cpp
  nccl_api.cpp
  nccl_communicator.cpp
  nccl_start.cpp
  nccl_transport.cpp
  pinned_staging.cpp
  plugin.cpp
  product_kernel.cu
  queue.cpp
  routines.cu
  runtime.cpp
  slice_plan.cpp
  small_kernels.cu
  staged_transport.cpp
  transports.cpp
  triangle_kernel.cu
  watchdog.cpp
)
list(TRANSFORM plugin_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
# The tests compile the same files for the emulated device.
set_property(GLOBAL PROPERTY ECHELON_CUDA_SOURCES ${plugin_sources})

include(Cuda)
if(NOT ECHELON_HAS_CUDA)
  return()
endif()

# Only the .cu files need nvcc, and only they include primitives.cuh.
set(kernel_sources ${plugin_sources})
list(FILTER kernel_sources INCLUDE REGEX "\\.cu$")
list(FILTER plugin_sources EXCLUDE REGEX "\\.cu$")

add_library(echelon_cuda_host OBJECT ${plugin_sources})
target_link_libraries(echelon_cuda_host PUBLIC echelon_comm)
target_include_directories(echelon_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

add_library(echelon_cuda_kernels OBJECT ${kernel_sources})
target_link_libraries(echelon_cuda_kernels PRIVATE echelon_settings)
target_compile_options(echelon_cuda_kernels PRIVATE ${nvcc_options})

# It links no library of NVIDIA's but the static runtime, so it loads where there is no driver.
add_library(echelon_cuda MODULE)
target_link_libraries(echelon_cuda PRIVATE echelon_cuda_host echelon_cuda_kernels
                      CUDA::cudart_static)
target_link_options(echelon_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(echelon_cuda PROPERTIES LINKER_LANGUAGE CXX)
