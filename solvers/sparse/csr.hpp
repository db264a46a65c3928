#pragma once

#include <algorithm>
#include <span>

#include "base/host_array.hpp"
#include "comm/index.hpp"

namespace echelon {

// One rank's rows. Columns below own_columns are entries that the rank owns; column
// own_columns + g is its ghost g. A row's entries stand in ascending global column order.
struct Pattern {
  HostArray<Offset> pointers{0};
  HostArray<LocalIndex> columns;
  LocalIndex own_columns = 0;

  LocalIndex rows() const { return static_cast<LocalIndex>(pointers.size() - 1); }
  Offset nonzeros() const { return pointers.back(); }
  LocalIndex length(LocalIndex row) const {
    return static_cast<LocalIndex>(pointers[row + 1] - pointers[row]);
  }
  std::span<const LocalIndex> columns_of(LocalIndex row) const {
    return {columns.data() + pointers[row], static_cast<std::size_t>(length(row))};
  }
  bool is_ghost(LocalIndex column) const { return column >= own_columns; }
  bool reads_ghosts(LocalIndex row) const {
    return std::ranges::any_of(columns_of(row), [this](LocalIndex j) { return is_ghost(j); });
  }
};

template <class T>
struct Csr : Pattern {
  HostArray<T> values;

  std::span<const T> values_of(LocalIndex row) const {
    return {values.data() + pointers[row], static_cast<std::size_t>(length(row))};
  }
};

}  // namespace echelon
