add_library(echelon_app STATIC
  about/launch.cpp
  about/version.cpp
  check/matrix_check.cpp
  check/memory.cpp
  check/step_check.cpp
  check_command.cpp
  compare_command.cpp
  convert_command.cpp
  doctor/exports.cpp
  doctor/findings.cpp
  doctor/gpu.cpp
  doctor/host.cpp
  doctor/job.cpp
  doctor/network.cpp
  doctor/placement.cpp
  doctor/printing.cpp
  doctor/storage.cpp
  doctor/ucx.cpp
  doctor_command.cpp
  generate_command.cpp
  info/facts.cpp
  info/spy.cpp
  info_command.cpp
  report/charts.cpp
  report/figures.cpp
  report/page.cpp
  report/saved_run.cpp
  report/tables.cpp
  report_command.cpp
  run/forecast.cpp
  run/inputs/inputs.cpp
  run/inputs/problem.cpp
  run/inputs/store.cpp
  run/later_files.cpp
  run/operations.cpp
  run/output/output_claim.cpp
  run/output/progress.cpp
  run/output/report.cpp
  run/output/summary.cpp
  run/restart/checkpoints.cpp
  run/restart/step_fingerprint.cpp
  run/result_saving.cpp
  run/sequence.cpp
  run/solve_keeper.cpp
  run/step.cpp
  run/stopping/interruptions.cpp
  run/stopping/stop_requests.cpp
  run/stopping/watchdog.cpp
  run_command.cpp
  support_files.cpp
)
target_link_libraries(echelon_app PUBLIC echelon_io PRIVATE nlohmann_json::nlohmann_json)

# The commit is looked up at every build, and about/version.cpp is compiled again only when it changes.
set(commit_header ${CMAKE_CURRENT_BINARY_DIR}/commit.hpp)
add_custom_target(echelon_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DHEADER=${commit_header}
          -P ${PROJECT_SOURCE_DIR}/cmake/WriteCommit.cmake
  BYPRODUCTS ${commit_header}
  VERBATIM)
add_dependencies(echelon_app echelon_commit)
string(JOIN ", " libraries
  "HDF5 ${HDF5_VERSION}" "Highway ${Highway_VERSION}" "Eigen ${Eigen3_VERSION}"
  "yaml-cpp ${yaml-cpp_VERSION}" "fmt ${fmt_VERSION}" "CLI11 ${CLI11_VERSION}"
  "nlohmann-json ${nlohmann_json_VERSION}" "xxHash ${XxHash_VERSION}" "zlib ${ZLIB_VERSION_STRING}")
set_source_files_properties(about/version.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}
  COMPILE_DEFINITIONS "ECHELON_VERSION=\"${PROJECT_VERSION}\";ECHELON_LIBRARIES=\"${libraries}\"")

add_executable(echelon command_line.cpp main.cpp)
target_link_libraries(echelon PRIVATE echelon_app CLI11::CLI11)
# It runs once, and optimising it takes longer than any other file.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
