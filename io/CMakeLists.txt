add_library(echelon_io STATIC
  async/durable_write.cpp
  async/engine.cpp
  async/thread_engine.cpp
  case/case_file.cpp
  case/schema.cpp
  checkpoint/directory.cpp
  checkpoint/fingerprint.cpp
  checkpoint/format.cpp
  checkpoint/frame.cpp
  checkpoint/page_plan.cpp
  checkpoint/reader.cpp
  checkpoint/writer.cpp
  files/damage_guard.cpp
  files/file_lock.cpp
  files/shared_file.cpp
  files/whole_file.cpp
  formats/binary/matlab5.cpp
  formats/binary/matlab5_check.cpp
  formats/binary/npy.cpp
  formats/binary/npz.cpp
  formats/binary/petsc.cpp
  formats/bytes/archive.cpp
  formats/bytes/byte_source.cpp
  formats/bytes/byte_stream.cpp
  formats/bytes/line_reader.cpp
  formats/bytes/read_progress.cpp
  formats/bytes/utf16.cpp
  formats/common/candidates.cpp
  formats/common/dense.cpp
  formats/common/fields.cpp
  formats/common/foreign.cpp
  formats/common/format.cpp
  formats/common/loaded_matrix.cpp
  formats/common/stored_scalar.cpp
  formats/hdf5/binsparse.cpp
  formats/hdf5/binsparse_descriptor.cpp
  formats/hdf5/binsparse_writer.cpp
  formats/hdf5/hdf5_compressed.cpp
  formats/hdf5/hdf5_dense.cpp
  formats/hdf5/hdf5_entries.cpp
  formats/hdf5/hdf5_format.cpp
  formats/hdf5/hdf5_tidy_lines.cpp
  formats/hdf5/matlab73.cpp
  formats/hdf5/plain_group.cpp
  formats/hdf5/survey.cpp
  formats/serial_formats.cpp
  formats/tar.cpp
  formats/text/amgx.cpp
  formats/text/fortran_cards.cpp
  formats/text/harwell_boeing.cpp
  formats/text/hypre.cpp
  formats/text/hypre_files.cpp
  formats/text/matrix_market.cpp
  formats/text/matrix_market_parser.cpp
  formats/text/matrix_market_writer.cpp
  formats/text/text_cells.cpp
  formats/text/text_columns.cpp
  formats/text/text_table.cpp
  hdf5/checksum.cpp
  hdf5/dataset.cpp
  hdf5/handle.cpp
  hdf5/library_facts.cpp
  hdf5/object.cpp
  hdf5/skeleton.cpp
  lone_triangle.cpp
  matrix_reader.cpp
  matrix_writer.cpp
  result_reader.cpp
  result_writer.cpp
)
target_link_libraries(echelon_io
  PUBLIC echelon_options
  PRIVATE HDF5::HDF5 nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_link_libraries(echelon_io PRIVATE LibArchive::LibArchive LZF::LZF PkgConfig::XxHash Threads::Threads)

# Checkpoints fall back on threads, so the other two engines are optional.
function(echelon_optional_engine library header source)
  string(TOUPPER "LIB${library}" name)
  option(ECHELON_WITH_${name} "Write checkpoints through lib${library}, if it is found" ON)
  if(NOT ECHELON_WITH_${name})
    return()
  endif()
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(NOTICE "Checkpoints will do without lib${library}. To have it, install "
                   "apt: lib${library}-dev, dnf: lib${library}-devel, pacman: lib${library}")
    return()
  endif()
  target_sources(echelon_io PRIVATE ${source})
  target_include_directories(echelon_io SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  set_property(SOURCE async/engine.cpp APPEND PROPERTY COMPILE_DEFINITIONS ECHELON_HAS_${name})
  target_link_libraries(echelon_io PRIVATE ${${name}_LIBRARY})
endfunction()
echelon_optional_engine(uring liburing.h async/uring_engine.cpp)
echelon_optional_engine(aio libaio.h async/aio_engine.cpp)

# matio is loaded when a file needs it, and is not linked: see formats/binary/matlab5.cpp.
option(ECHELON_WITH_MATIO "Read MATLAB v5 to v7 files through libmatio, if it is found" ON)
if(ECHELON_WITH_MATIO)
  find_path(MATIO_INCLUDE_DIR matio.h)
  find_library(MATIO_LIBRARY libmatio.so)
endif()
if(ECHELON_WITH_MATIO AND MATIO_INCLUDE_DIR AND MATIO_LIBRARY)
  # The name with only the major version outlives updates, and exists without the headers.
  file(GLOB versions "${MATIO_LIBRARY}.*")
  list(FILTER versions INCLUDE REGEX "\\.so\\.[0-9]+$")
  set(chosen ${MATIO_LIBRARY})
  file(REAL_PATH ${chosen} real_library)
  foreach(version IN LISTS versions)
    file(REAL_PATH ${version} real_version)
    if(real_version STREQUAL real_library)
      set(chosen ${version})
    endif()
  endforeach()
  target_include_directories(echelon_io SYSTEM PRIVATE ${MATIO_INCLUDE_DIR})
  set_property(SOURCE formats/binary/matlab5.cpp APPEND PROPERTY COMPILE_DEFINITIONS ECHELON_MATIO="${chosen}")
  set_property(GLOBAL APPEND PROPERTY ECHELON_OPTIONAL_LIBRARIES ${chosen})
elseif(ECHELON_WITH_MATIO)
  message(NOTICE "Echelon will not read MATLAB v5 to v7 files. To have that, install apt: libmatio-dev")
endif()
target_link_libraries(echelon_io PRIVATE ${CMAKE_DL_LIBS} rt)

# It runs once in a build, and optimising it takes long.
set_source_files_properties(case/schema.cpp PROPERTIES COMPILE_OPTIONS -O0)
