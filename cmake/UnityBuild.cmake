# Most of the time of a small file goes to headers, so a target's sources are compiled a folder to
# a unit. CMake leaves single any file with options of its own, as Highway's kernels have.
function(echelon_group_sources_by_folder directory)
  get_property(targets DIRECTORY ${directory} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    set_property(TARGET ${target} PROPERTY UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory} NORMALIZE)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_property(SOURCE ${source} DIRECTORY ${directory} PROPERTY UNITY_GROUP ${group})
    endforeach()
  endforeach()
  get_property(children DIRECTORY ${directory} PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    echelon_group_sources_by_folder(${child})
  endforeach()
endfunction()

option(CMAKE_UNITY_BUILD "Compile the sources of a folder as one unit" ON)
if(CMAKE_UNITY_BUILD)
  # GCC takes an included source for a header, where a file-local base or member would be a fault.
  target_compile_options(echelon_settings INTERFACE
                         $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  cmake_language(DEFER CALL echelon_group_sources_by_folder ${CMAKE_CURRENT_SOURCE_DIR})
endif()
