#pragma once

#include <optional>

#include "io/formats/bytes/read_progress.hpp"
#include "io/hdf5/dataset.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// One rank's lines of a CSR or CSC matrix in a file.
struct StoredLines {
  const hdf5::Dataset& indices;
  const hdf5::Dataset& values;
  std::span<const Offset> pointers;  // checked, and counting from 0
  Offset base;                       // from which the indices count
};

// Reads lines straight into place, if their indices ascend and are in range and their values are
// finite. Otherwise it gives nothing, and the caller must go entry by entry, to sort or to refuse.
// The layouts must be contiguous.
template <class T>
std::optional<HostMatrix<T>> read_tidy_lines(const StoredLines& stored, const Layout& layout,
                                             const Layout& across, ReadProgress& progress);

}  // namespace echelon
