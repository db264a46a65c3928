#pragma once

#include <cstdint>
#include <span>
#include <variant>

#include "base/host_array.hpp"
#include "comm/layout.hpp"
#include "solvers/sparse/scalar.hpp"

namespace echelon {

// One or more vectors of one length, spread over the ranks by rows, in host memory.
template <class T>
struct HostVectors {
  HostVectors() = default;
  // All zeros.
  explicit HostVectors(Layout row_layout, int column_count = 1)
      : layout(std::move(row_layout)),
        columns(column_count),
        values(rows() * static_cast<std::size_t>(columns), T{}) {}

  std::size_t rows() const { return layout.local_size(); }
  std::span<T> column(int c) { return {values.data() + c * rows(), rows()}; }
  std::span<const T> column(int c) const { return {values.data() + c * rows(), rows()}; }

  Layout layout;
  int columns = 0;
  HostArray<T> values;  // one column after another
};

// Vectors as they were read.
using AnyVectors = std::variant<HostVectors<double>, HostVectors<Complex64>>;

// The vectors in another scalar type. Refuses a value too large for it. Collective.
template <class To, class From>
HostVectors<To> convert_vectors(const Communicator& comm, const HostVectors<From>& vectors);

// The same vectors under another layout of the same length. Collective.
template <class T>
HostVectors<T> redistribute(const Communicator& comm, const HostVectors<T>& vectors,
                            const Layout& target);

}  // namespace echelon
