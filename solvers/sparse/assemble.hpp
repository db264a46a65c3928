#pragma once

#include <vector>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

template <class T>
struct Entry {
  GlobalIndex row;
  GlobalIndex column;
  T value;
};

// Makes a HostMatrix from entries that come in any order, from any rank. Duplicates are summed in
// the order of the batches, then of the ranks that gave them, then of their places in the batch.
template <class T>
class Assembler {
 public:
  Assembler(const Communicator& comm, GlobalIndex rows, GlobalIndex columns);

  // Sends each entry, which must be in range, to its row's owner. Collective.
  void add(std::vector<Entry<T>> batch);
  // Rows are contiguous and balanced by nonzeros. Collective.
  HostMatrix<T> finish();

 private:
  HostMatrix<T> build();

  const Communicator& comm_;
  Layout row_layout_;
  Layout column_layout_;
  std::vector<std::vector<Entry<T>>> batches_;
};

// The contiguous layout that evens out the work, given this rank's row pointers under
// Layout::even. They may start anywhere. Collective.
Layout balanced_layout(const Communicator& comm, GlobalIndex rows,
                       std::span<const Offset> pointers);

// The same matrix under another row layout, and the column layout that goes with it. Collective.
template <class T>
HostMatrix<T> redistribute(const Communicator& comm, const HostMatrix<T>& matrix,
                           const Layout& row_layout);

// Writes a matrix's values over those of one with its pattern under another layout. Collective.
template <class T>
void redistribute_values(const Communicator& comm, const HostMatrix<T>& matrix,
                         HostMatrix<T>& target);

// The same matrix with contiguous rows, balanced by nonzeros. Collective.
template <class T>
HostMatrix<T> rebalanced(const Communicator& comm, HostMatrix<T> matrix);

}  // namespace echelon
