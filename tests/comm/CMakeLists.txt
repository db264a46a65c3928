echelon_add_test(comm_test SOURCES comm_test.cpp threading_test.cpp RANKS 1 4)

add_library(sample_library MODULE sample_library.cpp)
set_target_properties(sample_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
echelon_add_test(library_test SOURCES library_test.cpp RANKS 1)
add_dependencies(library_test sample_library)
target_compile_definitions(library_test PRIVATE SAMPLE_LIBRARY="$<TARGET_FILE:sample_library>"
                           LOADER_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
set_property(TEST library_test_on_1 APPEND PROPERTY ENVIRONMENT_MODIFICATION
             LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})
