add_library(echelon_options STATIC
  keys/engine_keys.cpp
  keys/solver_keys.cpp
  keys/sources.cpp
  keys/steps.cpp
  keys/ucx_keys.cpp
  library_options.cpp
  yaml/fields.cpp
  yaml/numbers.cpp
  yaml/value.cpp
  yaml/yaml.cpp
)
target_link_libraries(echelon_options PUBLIC echelon_engine PRIVATE yaml-cpp::yaml-cpp)
