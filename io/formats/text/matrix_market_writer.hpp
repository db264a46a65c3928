#pragma once

#include <filesystem>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

// Numbers get the fewest digits that read back to the same bits. Both functions need a contiguous
// layout, and are collective.
namespace echelon {

// As `coordinate general`.
template <class T>
void write_matrix_market(const Communicator& comm, const std::filesystem::path& file,
                         const HostMatrix<T>& matrix);
// As `array general`.
template <class T>
void write_matrix_market(const Communicator& comm, const std::filesystem::path& file,
                         const HostVectors<T>& vectors);

}  // namespace echelon
