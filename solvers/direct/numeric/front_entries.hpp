#pragma once

#include <span>
#include <vector>

#include "base/host_array.hpp"
#include "comm/index.hpp"

namespace echelon {

// An entry of the scaled matrix, by its positions in the order of elimination.
template <class F>
struct PlacedEntry {
  LocalIndex row;
  LocalIndex column;
  F value;
};

// The entries in the pivots' rows and columns of each front that this rank shares. Of a symmetric
// matrix, only the lower triangle.
template <class F>
struct FrontEntries {
  std::vector<Offset> starts;
  HostArray<PlacedEntry<F>> entries;

  std::span<const PlacedEntry<F>> of(LocalIndex front) const {
    return {entries.data() + starts[front], entries.data() + starts[front + 1]};
  }
};

}  // namespace echelon
