echelon_add_test(api_test
  SOURCES counted_heap.cpp guest_test.cpp misuse_test.cpp operations_test.cpp
  LIBRARIES echelon_library
  RANKS 1 3)
