add_library(echelon_base STATIC
  error.cpp
  host_array.cpp
  library.cpp
  log.cpp
  terminal.cpp
  threads.cpp
  user_text.cpp
)
target_link_libraries(echelon_base PUBLIC echelon_settings fmt::fmt ${CMAKE_DL_LIBS}
                      PRIVATE OpenMP::OpenMP_CXX)
