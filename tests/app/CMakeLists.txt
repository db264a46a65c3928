# With the one source that it tests, so that the sanitizers need not build the whole program.
echelon_add_test(app_test
  SOURCES progress_test.cpp ${PROJECT_SOURCE_DIR}/app/run/output/progress.cpp
  LIBRARIES echelon_engine
  RANKS 1)
