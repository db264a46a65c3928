set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Only the kernels gain from -O3, and they ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

add_library(echelon_settings INTERFACE)
target_include_directories(echelon_settings INTERFACE ${PROJECT_SOURCE_DIR})
# The compiler may never fuse a multiply and an add by itself: that would change bits.
set(cxx_options -ffp-contract=off -fno-math-errno -Wall -Wextra -Wpedantic
    -Wno-missing-field-initializers)
if(ECHELON_WARNINGS_AS_ERRORS)
  list(APPEND cxx_options -Werror)
endif()
if(ECHELON_SANITIZERS)
  list(APPEND cxx_options -fsanitize=${ECHELON_SANITIZERS} -fno-sanitize-recover=all
       -fno-omit-frame-pointer)
  target_link_options(echelon_settings INTERFACE -fsanitize=${ECHELON_SANITIZERS})
endif()
# Each program uses few of the templates that are instantiated for every scalar type.
target_link_options(echelon_settings INTERFACE LINKER:--gc-sections)
target_compile_options(echelon_settings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

# ThreadSanitizer's long runs repay optimising the library in which they spend their time.
if(ECHELON_SANITIZERS STREQUAL thread)
  cmake_language(DEFER CALL target_compile_options echelon_solvers PRIVATE -O1)
endif()
