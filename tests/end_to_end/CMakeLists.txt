# These count the cores, or look for races between ranks or threads.
set(on_every_core
  checkpoint_failures cluster_faults doctor restart slurm stopping thread_bits threads without_gpu)
list(TRANSFORM on_every_core PREPEND end_to_end_)

file(GLOB end_to_end_tests CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS end_to_end_tests)
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE "test_" "end_to_end_" name ${name})
  set(command ${ECHELON_TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
  if(name IN_LIST on_every_core)
    add_test(NAME ${name} COMMAND ${command})
  else()
    echelon_add_test_on_one_core(${name} ${command})
  endif()
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${mpi_test_environment};ECHELON_BINARY=$<TARGET_FILE:echelon>;ECHELON_FAULTS=$<TARGET_FILE:echelon_faults>;ECHELON_MPIEXEC=${MPIEXEC_EXECUTABLE}"
    # A file whose tests were all skipped shows as skipped, not as passed.
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in "
    TIMEOUT 900)
endforeach()
