file(GLOB python_tests CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS python_tests)
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE "test_" "python_" name ${name})
  add_test(NAME ${name} COMMAND ${ECHELON_TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${mpi_test_environment};ECHELON_BINARY=$<TARGET_FILE:echelon>;ECHELON_MPIEXEC=${MPIEXEC_EXECUTABLE}"
    TIMEOUT 600)
endforeach()
