#pragma once

#include <memory>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon {

// A matrix with several users, the last of which frees it.
template <class T>
using MatrixPointer = std::shared_ptr<const HostMatrix<T>>;
using SharedMatrix = std::variant<MatrixPointer<double>, MatrixPointer<Complex64>>;

template <class T>
MatrixPointer<T> shared(HostMatrix<T> matrix) {
  return std::make_shared<HostMatrix<T>>(std::move(matrix));
}

// What this rank holds of each.
template <class T>
std::int64_t held_bytes(const HostMatrix<T>& matrix) {
  const Csr<T>& local = matrix.local;
  return size_in_bytes(local.pointers) + size_in_bytes(local.columns) + size_in_bytes(local.values);
}
template <class T>
std::int64_t held_bytes(const HostVectors<T>& vectors) {
  return size_in_bytes(vectors.values);
}

}  // namespace echelon
