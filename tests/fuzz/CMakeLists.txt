# A project of its own, for scripts/fuzz.sh: only the parsers, built by clang with sanitizers.
cmake_minimum_required(VERSION 3.22)
project(EchelonFuzz LANGUAGES C CXX)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)  # for its header; nothing calls it
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)

set(parsers
  base/error base/host_array base/log base/terminal base/user_text io/formats/binary/matlab5_check
  io/formats/binary/npy io/formats/binary/npz io/formats/binary/petsc io/formats/bytes/byte_source
  io/formats/bytes/line_reader io/formats/bytes/read_progress io/formats/bytes/utf16
  io/formats/common/candidates io/formats/common/fields io/formats/common/foreign
  io/formats/common/format io/formats/common/loaded_matrix io/formats/common/stored_scalar
  io/formats/hdf5/binsparse_descriptor io/formats/text/amgx io/formats/text/fortran_cards
  io/formats/text/harwell_boeing io/formats/text/hypre io/formats/text/matrix_market_parser
  io/formats/text/text_cells io/formats/text/text_columns io/formats/text/text_table
  options/table/edits options/table/shape options/yaml/numbers options/yaml/value options/yaml/yaml)
list(TRANSFORM parsers REPLACE ".+" "../../\\0.cpp")
add_executable(fuzz_parsers main.cpp dump_samples.cpp samples.cpp targets.cpp ${parsers})
target_compile_features(fuzz_parsers PRIVATE cxx_std_20)
target_include_directories(fuzz_parsers PRIVATE ../..)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzz_parsers PRIVATE -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS ${sanitizers})
set_source_files_properties(dump_samples.cpp samples.cpp PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")
target_link_options(fuzz_parsers PRIVATE ${sanitizers})
target_link_libraries(fuzz_parsers PRIVATE MPI::MPI_CXX ZLIB::ZLIB fmt::fmt nlohmann_json::nlohmann_json
  $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
