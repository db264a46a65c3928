#pragma once

#include "io/formats/hdf5/hdf5_layout.hpp"
#include "io/formats/hdf5/survey.hpp"

// The parts of survey_file. All are collective, and their errors lack the file's name.
namespace echelon {

std::optional<Survey> survey_hdf5(const Communicator& comm, const FileObject& source, Wanted wanted,
                                  Offset scan_above, Log& log);
Survey survey_compressed(const Communicator& comm, const hdf5::Object& group,
                         const StoredArrays& arrays, Offset scan_above, Log& log);
// The shape alone.
Survey survey_dense(const Communicator& comm, const hdf5::Object& group,
                    const StoredArrays& arrays);

}  // namespace echelon
