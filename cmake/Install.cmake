# The program and the library find the plugin, and the module file finds them, by these relative
# places. So they are fixed, and the installed tree can be moved.
set(share share/echelon)

# Libraries from modules or conda are then found without LD_LIBRARY_PATH.
set_target_properties(echelon PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS echelon RUNTIME DESTINATION bin)
if(ECHELON_HAS_CUDA)
  set_target_properties(echelon_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS echelon_cuda LIBRARY DESTINATION lib/echelon)
endif()

include(InstallLibrary)

set(schema ${PROJECT_BINARY_DIR}/share/case.schema.json)
set(completion ${PROJECT_BINARY_DIR}/share/echelon.bash)
add_custom_command(OUTPUT ${schema} ${completion}
  COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0
          $<TARGET_FILE:echelon> write-support-files ${PROJECT_BINARY_DIR}/share
  DEPENDS echelon
  VERBATIM)
add_custom_target(echelon_support_files ALL DEPENDS ${schema} ${completion})
add_dependencies(echelon_with_plugin echelon_support_files)

install(FILES ${schema} DESTINATION ${share})
install(FILES ${completion} DESTINATION share/bash-completion/completions RENAME echelon)
install(FILES cmake/modulefile.tcl DESTINATION ${share}/modulefiles/echelon
        RENAME ${PROJECT_VERSION})
install(DIRECTORY inputs/ DESTINATION ${share}/examples
        PATTERN *.result.h5 EXCLUDE PATTERN *.report.json EXCLUDE)
install(DIRECTORY scripts/slurm DESTINATION ${share})
install(DIRECTORY docs DESTINATION share/doc/echelon)
install(FILES README.md LICENSE DESTINATION share/doc/echelon)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS_PROGRAM dpkg-shlibdeps)
if(DPKG_SHLIBDEPS_PROGRAM AND NOT built_in_conda)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_NAME echelon)
set(CPACK_PACKAGE_VENDOR "The Echelon authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION
    "Sparse products, triangular solves and linear solves over MPI, on CPUs or GPUs.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME echelon-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libopenmpi-dev)
# matio is opened at run time, so dpkg-shlibdeps does not see it.
get_property(optional_libraries GLOBAL PROPERTY ECHELON_OPTIONAL_LIBRARIES)
list(TRANSFORM optional_libraries REPLACE "^.*/(lib[a-z]+)\\.so\\.?" "\\1")
list(JOIN optional_libraries ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
include(CPack)
