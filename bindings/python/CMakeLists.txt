# What the wheel holds beside the Python files. A wheel has no links, so the library takes its
# soname. It finds the plugin in its own folder.
get_target_property(abi_version echelon_library SOVERSION)
set(in_wheel DESTINATION echelon/lib COMPONENT python EXCLUDE_FROM_ALL)
install(PROGRAMS $<TARGET_FILE:echelon_library> RENAME libechelon.so.${abi_version} ${in_wheel})
if(ECHELON_HAS_CUDA)
  install(PROGRAMS $<TARGET_FILE:echelon_cuda> ${in_wheel})
endif()
