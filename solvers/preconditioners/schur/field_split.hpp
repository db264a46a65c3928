#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon::schur {

using Matrix = HostMatrix<double>;

// The rows of a system as two fields, 0 and 1. Each keeps the order of its rows, and is spread
// evenly over the ranks. All but the accessors are collective.
class FieldSplit {
 public:
  // `fields` has an entry for each of this rank's rows.
  FieldSplit(const Communicator& comm, Layout whole, std::vector<std::uint8_t> fields);

  const std::vector<std::uint8_t>& fields() const { return fields_; }
  const Layout& whole() const { return whole_; }
  const Layout& layout(int field) const { return layouts_[field]; }
  // Of a vector that holds the first field, some padding, and then the second.
  const Layout& stacked() const { return stacked_; }
  // Where a field starts among this rank's rows of such a vector.
  LocalIndex start(int field) const {
    return field == 0 ? 0 : stacked_.local_size() - layouts_[1].local_size();
  }

  // One field's rows of a matrix with the system's layout: their blocks in the two fields' columns.
  template <class T>
  std::array<Matrix, 2> blocks(const HostMatrix<T>& matrix, int field) const;
  // The matrix that takes a stacked vector into the system's order.
  Matrix unstacking() const;
  // A field's part of vectors with the system's rows, in any layout.
  HostVectors<double> part_of(const HostVectors<double>& vectors, int field) const;
  // The way back, with zeros in the other field. The matrix has the field's layout.
  HostVectors<double> embedded(const HostVectors<double>& part, int field) const;
  Matrix embedded(const Matrix& block, int field) const;
  // The system's number for a row of a field.
  GlobalIndex origin_of(int field, GlobalIndex row) const;

 private:
  Matrix embedding(int field) const;

  const Communicator& comm_;
  Layout whole_;
  std::vector<std::uint8_t> fields_;
  std::vector<GlobalIndex> numbers_;  // of this rank's rows, within their fields
  std::array<Layout, 2> layouts_;
  Layout stacked_;
};

// The fields that are given in any layout, or else those that the diagonal shows. Refuses, as bad
// input, other values than 0 and 1, and a field without rows. Collective.
template <class T>
FieldSplit split_of(const Communicator& comm, const HostMatrix<T>& matrix,
                    const HostVectors<double>* given);

}  // namespace echelon::schur
