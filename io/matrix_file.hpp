#pragma once

#include <filesystem>
#include <string>

#include "base/log.hpp"
#include "io/formats/common/file_content.hpp"
#include "options/settings/file_object.hpp"

// Matrices and vectors in files of any known format. Errors name the file, and are thrown on every
// rank.
namespace echelon {

// Rows are contiguous and balanced by nonzeros, and every value is finite. On rank 0, `how` gets
// the format and the way in which it was taken. Collective.
AnyMatrix read_matrix(const Communicator& comm, const FileObject& source, Log& log,
                      std::string* how = nullptr);

// One vector a column, with finite values, under Layout::even of whatever length the file has. A
// result file gives its result. Collective.
AnyVectors read_vectors(const Communicator& comm, const FileObject& source, Log& log,
                        std::string* how = nullptr);

// Refuses what those two would from the file's first bytes alone. Collective.
void check_format(const Communicator& comm, const FileObject& source);

// Whichever the file holds; its matrix, if it holds both. Collective.
FileContent read_content(const Communicator& comm, const FileObject& source, Log& log);

// Fails now if write_content could not: for the name's ending, or for the folder. Collective.
void check_output(const Communicator& comm, const std::filesystem::path& file);

// Binsparse for a name that ends in .h5 or .hdf5, Matrix Market for .mtx. The content may have any
// layout. The file appears only when whole. Collective.
void write_content(const Communicator& comm, const std::filesystem::path& file,
                   const FileContent& content);

// Such as "a real 3 x 3 matrix with 7 nonzeros". Collective.
std::string describe_content(const Communicator& comm, const FileContent& content);

}  // namespace echelon
