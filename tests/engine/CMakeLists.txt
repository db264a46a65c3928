echelon_add_test(engine_test SOURCES validation_test.cpp LIBRARIES echelon_engine RANKS 1 3)
