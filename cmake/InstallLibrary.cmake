# libechelon.so, its headers, and the files by which CMake and pkg-config find them. These name the
# installed tree only by relative paths.
set_target_properties(echelon_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS echelon_library LIBRARY DESTINATION lib)
install(DIRECTORY include/echelon DESTINATION include)
install(DIRECTORY examples DESTINATION share/doc/echelon PATTERN __pycache__ EXCLUDE)

function(echelon_write_package_files folder)
  set(fortran_compiler "")
  set(fortran_library "")
  if(TARGET echelon_fortran)
    get_target_property(fortran_compiler echelon_fortran ECHELON_COMPILER)
    set(fortran_library "-lechelon_fortran ")
  endif()
  get_target_property(soversion echelon_library SOVERSION)

  # A program must use the MPI that the library was linked to.
  cmake_path(GET MPI_C_COMPILER PARENT_PATH mpi_home)
  cmake_path(GET mpi_home PARENT_PATH mpi_home)
  list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_compile_flags)
  list(JOIN mpi_compile_flags " " mpi_compile_flags)
  list(JOIN MPI_C_LIBRARIES " " mpi_libraries)

  configure_file(cmake/echelon.pc.in ${folder}/echelon.pc @ONLY)
  configure_file(cmake/EchelonConfig.cmake.in ${folder}/EchelonConfig.cmake @ONLY)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(${folder}/EchelonConfigVersion.cmake
                                   COMPATIBILITY SameMajorVersion)
endfunction()

set(package_files ${PROJECT_BINARY_DIR}/package-files)
echelon_write_package_files(${package_files})
install(FILES ${package_files}/echelon.pc DESTINATION lib/pkgconfig)
install(FILES ${package_files}/EchelonConfig.cmake ${package_files}/EchelonConfigVersion.cmake
        DESTINATION lib/cmake/Echelon)
