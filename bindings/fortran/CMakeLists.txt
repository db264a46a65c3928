# Fortran has no templates, so the procedures that take arrays are written out here for each kind
# and rank. The result is one plain file, which is installed for other compilers too.
function(echelon_write_fortran_module file)
  set(bindings "")
  set(procedures "")
  macro(bind form)
    foreach(generic ${ARGN})
      string(APPEND bindings "    procedure, private :: ${generic}_${form}\n"
                             "    generic :: ${generic} => ${generic}_${form}\n")
    endforeach()
  endmacro()
  macro(instantiate template name)
    set(form ${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
    file(READ ${template} text)
    string(CONFIGURE "${text}" text @ONLY)
    string(APPEND procedures "${text}")
    bind(${name} ${ARGN})
  endmacro()

  set(for_vectors attach_vectors solve multiply precondition)
  set(for_matrices attach_matrix set_up update)
  bind(described ${for_vectors} ${for_matrices})
  set(scalars float64 float32 complex128 complex64)
  set(types "real(c_double)" "real(c_float)" "complex(c_double_complex)" "complex(c_float_complex)")
  foreach(scalar type IN ZIP_LISTS scalars types)
    string(TOUPPER ${scalar} SCALAR)
    set(extents ":")
    instantiate(vectors.f90.in ${scalar}_rank1 ${for_vectors})
    set(extents ":, :")
    instantiate(vectors.f90.in ${scalar}_rank2 ${for_vectors})
    instantiate(values.f90.in ${scalar} update)
    foreach(pointer_bits 32 64)
      foreach(index_bits 32 64)
        instantiate(matrix.f90.in ${scalar}_${pointer_bits}_${index_bits} ${for_matrices})
      endforeach()
    endforeach()
  endforeach()
  configure_file(echelon.f90.in ${file} @ONLY)
endfunction()

set(source ${CMAKE_CURRENT_BINARY_DIR}/echelon.f90)
echelon_write_fortran_module(${source})
install(FILES ${source} DESTINATION include/echelon/fortran)

set(ECHELON_FORTRAN AUTO CACHE STRING
    "Compile the Fortran module: ON, OFF, or AUTO for where there is a compiler")
if(NOT ECHELON_FORTRAN)
  return()
elseif(ECHELON_FORTRAN STREQUAL AUTO)
  include(CheckLanguage)
  check_language(Fortran)
  if(NOT CMAKE_Fortran_COMPILER)
    message(STATUS "No Fortran compiler was found, so the module is installed only as source")
    return()
  endif()
endif()
enable_language(Fortran)

# Static, so that libechelon.so needs no Fortran runtime, and C programs can name it at no cost.
add_library(echelon_fortran STATIC ${source})
set_target_properties(echelon_fortran PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/module
  EXPORT_COMPILE_COMMANDS OFF
  ECHELON_COMPILER "${CMAKE_Fortran_COMPILER_ID} ${CMAKE_Fortran_COMPILER_VERSION}")
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  target_compile_options(echelon_fortran PRIVATE -O1 -std=f2018 -Wall -Wextra
                         $<$<BOOL:${ECHELON_WARNINGS_AS_ERRORS}>:-Werror>)
endif()
install(TARGETS echelon_fortran ARCHIVE DESTINATION lib)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/module/ DESTINATION include/echelon/fortran)
