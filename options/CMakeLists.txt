add_library(echelon_options STATIC
  keys/case_keys.cpp
  keys/checkpoint_keys.cpp
  keys/engine_keys.cpp
  keys/preconditioner_keys.cpp
  keys/solver_keys.cpp
  keys/sources.cpp
  keys/step_keys.cpp
  keys/steps.cpp
  keys/ucx_keys.cpp
  library_options.cpp
  table/edits.cpp
  table/forms.cpp
  table/option_table.cpp
  table/shape.cpp
  yaml/fields.cpp
  yaml/numbers.cpp
  yaml/value.cpp
  yaml/yaml.cpp
)
target_link_libraries(echelon_options PUBLIC echelon_engine PRIVATE yaml-cpp::yaml-cpp)
