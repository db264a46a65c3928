# The system's Python is the one that has the distribution's SciPy, h5py and pytest.
find_program(ECHELON_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB end_to_end_tests CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS end_to_end_tests)
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE "test_" "end_to_end_" name ${name})
  add_test(NAME ${name} COMMAND ${ECHELON_TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${mpi_test_environment};ECHELON_BINARY=$<TARGET_FILE:echelon>;ECHELON_FAULTS=$<TARGET_FILE:echelon_faults>;ECHELON_MPIEXEC=${MPIEXEC_EXECUTABLE}"
    # A file whose tests were all skipped shows as skipped, not as passed.
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in "
    TIMEOUT 900)
endforeach()
