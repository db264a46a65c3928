#pragma once

#include <filesystem>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon {

// Stored beside the Binsparse descriptor, as {"echelon": {"format_version": 1}}.
constexpr int matrix_format_version = 1;

// Both need a contiguous layout, and are collective.
// As CSR.
template <class T>
void write_binsparse(const Communicator& comm, const std::filesystem::path& file,
                     const HostMatrix<T>& matrix);
// As DVEC, or DMATR for several.
template <class T>
void write_binsparse(const Communicator& comm, const std::filesystem::path& file,
                     const HostVectors<T>& vectors);

}  // namespace echelon
