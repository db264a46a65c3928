echelon_add_test(app_test SOURCES progress_test.cpp LIBRARIES echelon_app RANKS 1)
