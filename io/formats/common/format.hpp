#pragma once

#include <string>
#include <string_view>

#include "base/log.hpp"
#include "io/formats/bytes/byte_source.hpp"
#include "io/formats/common/file_content.hpp"
#include "io/formats/common/stored_scalar.hpp"
#include "io/formats/common/symmetry.hpp"

// What the reader of each format provides. matrix_reader.cpp lists them.
namespace echelon {

// Guides the choice in a file that holds several things. A reader may return either kind.
enum class Wanted { matrix, vectors, either };

struct FileSample {
  std::filesystem::path file;
  std::string head;  // the first bytes, unpacked if the file is compressed
};

struct FileRead {
  FileContent content;
  std::string how;  // beyond the format's name, such as "CSC"; needed on rank 0 only
};

// Adds a clause to an account, unless it is empty.
void add_clause(std::string& account, std::string_view clause, std::string_view gap = ", ");

struct FileFormat {
  std::string_view name;
  // Judges by content. Called on rank 0 only.
  bool (*recognises)(const FileSample& sample);
  // Errors are thrown on every rank, without the file's name. Collective.
  FileRead (*read)(const Communicator& comm, const FileObject& source, Wanted wanted, Log& log);
};

extern const FileFormat hdf5_format;
extern const FileFormat matrix_market_format;
extern const FileFormat harwell_boeing_format;
extern const FileFormat petsc_format;
extern const FileFormat hypre_format;
extern const FileFormat matlab5_format;
extern const FileFormat npy_format;
extern const FileFormat npz_format;
extern const FileFormat tar_format;
extern const FileFormat text_columns_format;

// How many entries go to the other ranks at a time.
constexpr std::size_t batch_entries = std::size_t{1} << 18U;

// Only rank 0 has the bytes. Collective.
FileRead read_matrix_market(const Communicator& comm, ByteSource* bytes, const FileObject& source,
                            Wanted wanted, Log& log);

// For a format whose files have no named parts.
void check_no_path(const FileObject& source, std::string_view format);

// Refuses an empty shape, and one so far beyond the entries that a small file could ask for all
// the memory there is.
void check_shape(GlobalIndex rows, GlobalIndex columns, Offset entries);

}  // namespace echelon
