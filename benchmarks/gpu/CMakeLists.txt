# Apart from the other benchmark, since it needs no PETSc. It travels in the bundle, and so does
# without the engine.
add_executable(gpu_benchmark contenders.cpp heat.cpp main.cpp ../race.cpp)
target_link_libraries(gpu_benchmark PRIVATE echelon_solvers)
add_dependencies(gpu_benchmark echelon_cuda)

# What scripts/bundle.sh carries, so that the plugin compiles where MPI and fmt are not installed.
file(GENERATE OUTPUT carried_files CONTENT
"$<TARGET_FILE:echelon_comm>
$<TARGET_FILE:echelon_base>
${MPI_CXX_HEADER_DIR}/mpi.h
${MPI_CXX_HEADER_DIR}/mpi_portable_platform.h
$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>/fmt
")
file(GENERATE OUTPUT carried_flags.cmake CONTENT
"set(carried_definitions \"$<TARGET_PROPERTY:echelon_comm,INTERFACE_COMPILE_DEFINITIONS>\")
set(carried_options \"$<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_OPTIONS>\")
" CONDITION $<COMPILE_LANGUAGE:CXX>)
