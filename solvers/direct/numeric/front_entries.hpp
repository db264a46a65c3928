#pragma once

#include <memory>
#include <span>
#include <vector>

#include "comm/index.hpp"
#include "solvers/direct/numeric/pool.hpp"

namespace echelon {

// An entry of the scaled matrix, by its positions in the order of elimination.
template <class F>
struct PlacedEntry {
  LocalIndex row;
  LocalIndex column;
  F value;
};

// The entries in the pivots' rows and columns of each front that this rank shares. Of a symmetric
// matrix, only the lower triangle. They lie in the order of the work, in the pool that the factor
// will have, so that it can grow into their place.
template <class F>
struct FrontEntries {
  std::shared_ptr<FrontPool> pool;
  PlacedEntry<F>* entries = nullptr;
  std::vector<Offset> begins;
  std::vector<Offset> ends;
  std::size_t released_bytes = 0;

  std::span<const PlacedEntry<F>> of(LocalIndex front) const {
    return {entries + begins[front], entries + ends[front]};
  }
  // Those of this front and all before it, in large pieces.
  void release_through(LocalIndex front) {
    constexpr std::size_t piece = std::size_t{1} << 18U;
    const std::size_t bytes = ends[front] * sizeof(PlacedEntry<F>) / piece * piece;
    if (bytes <= released_bytes) return;
    pool->give_back_part(reinterpret_cast<std::byte*>(entries) + released_bytes,
                         bytes - released_bytes);
    released_bytes = bytes;
  }
};

}  // namespace echelon
