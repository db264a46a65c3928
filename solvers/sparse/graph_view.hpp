#pragma once

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// The pattern of a square matrix of any scalar type, which must outlive it.
struct GraphView {
  template <class T>
  GraphView(const HostMatrix<T>& matrix)  // NOLINT(google-explicit-constructor)
      : layout(matrix.row_layout), local(matrix.local), ghosts(matrix.ghosts) {}

  GlobalIndex global_column(LocalIndex column) const {
    return local.is_ghost(column) ? ghosts[column - local.own_columns] : layout.to_global(column);
  }

  const Layout& layout;
  const Pattern& local;
  std::span<const GlobalIndex> ghosts;
};

}  // namespace echelon
