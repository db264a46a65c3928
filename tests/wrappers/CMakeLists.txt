# It links the engine's own echelon::Error as well, which the wrapper's names must not disturb.
echelon_add_test(cpp_wrapper_test
  SOURCES cpp_wrapper_test.cpp
  LIBRARIES echelon_library Eigen3::Eigen
  RANKS 1 3)

# The tests build the examples against an installed tree. This gives clang-tidy their commands.
add_library(examples_for_lint OBJECT EXCLUDE_FROM_ALL
            ${PROJECT_SOURCE_DIR}/examples/c/poisson.c ${PROJECT_SOURCE_DIR}/examples/cpp/newton.cpp)
target_include_directories(examples_for_lint PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(examples_for_lint PRIVATE echelon_settings MPI::MPI_CXX)
set_target_properties(examples_for_lint PROPERTIES UNITY_BUILD OFF)
