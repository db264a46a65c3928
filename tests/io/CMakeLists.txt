echelon_add_test(file_tests
  SOURCES assemble_test.cpp round_trip_test.cpp text_test.cpp
  LIBRARIES echelon_io
  RANKS 1 2 5)
echelon_add_test(checkpoint_test
  SOURCES checkpoint_test.cpp
  LIBRARIES echelon_io echelon_test_problems
  RANKS 1 3)
echelon_add_test(serial_io_test
  SOURCES async_test.cpp case_test.cpp checkpoint_keys_test.cpp library_options_test.cpp
          option_table_test.cpp parser_test.cpp
          ../fuzz/dump_samples.cpp ../fuzz/samples.cpp ../fuzz/targets.cpp ../fuzz/main.cpp
  LIBRARIES echelon_io ZLIB::ZLIB
  RANKS 1)
