#pragma once

#include <cstdint>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// Hashes of the matrices of one pattern, the same under any layout. Files hold them, so the hash of
// given numbers must never change. All but `of_pattern` are collective.
class MatrixHasher {
 public:
  template <class T>
  MatrixHasher(const Communicator& comm, const HostMatrix<T>& matrix)
      : MatrixHasher(comm, matrix.row_layout, matrix.column_layout, matrix.local, matrix.ghosts) {}

  // Covers the shape and the pattern.
  std::uint64_t of_pattern() const { return pattern_; }
  // Covers every bit of the values too. The matrix has that pattern and layout.
  template <class T>
  std::uint64_t of(const Communicator& comm, const HostMatrix<T>& matrix) const {
    return of_values(comm, matrix.row_layout, matrix.local,
                     reinterpret_cast<const std::byte*>(matrix.local.values.data()), sizeof(T));
  }

 private:
  MatrixHasher(const Communicator& comm, const Layout& rows, const Layout& columns,
               const Pattern& local, std::span<const GlobalIndex> ghosts);
  std::uint64_t of_values(const Communicator& comm, const Layout& rows, const Pattern& local,
                          const std::byte* values, std::size_t entry_bytes) const;
  std::uint64_t total(const Communicator& comm, std::uint64_t own) const;

  GlobalIndex rows_;
  GlobalIndex columns_;
  std::vector<std::uint64_t> blocks_;  // of the pattern of each of this rank's blocks of rows
  std::uint64_t pattern_ = 0;
};

}  // namespace echelon
