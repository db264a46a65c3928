#pragma once

#include <algorithm>
#include <atomic>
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
  std::vector<std::atomic<std::size_t>> spent_bytes;  // of each piece

  static constexpr std::size_t piece = std::size_t{1} << 18U;

  void make_room(std::size_t count) {
    const std::size_t bytes = count * sizeof(PlacedEntry<F>);
    entries = static_cast<PlacedEntry<F>*>(pool->take(bytes));
    spent_bytes = std::vector<std::atomic<std::size_t>>(bytes / piece + 1);
  }
  std::span<const PlacedEntry<F>> of(LocalIndex front) const {
    return {entries + begins[front], entries + ends[front]};
  }
  // Whoever releases the last front of a large piece gets it. Any thread may call this.
  void release(LocalIndex front, FrontPool& to) {
    const std::size_t end = ends[front] * sizeof(PlacedEntry<F>);
    for (std::size_t first = begins[front] * sizeof(PlacedEntry<F>); first < end;) {
      const std::size_t number = first / piece;
      const std::size_t bytes = std::min(end, (number + 1) * piece) - first;
      if (spent_bytes[number].fetch_add(bytes) + bytes == piece)
        to.give_back_part(reinterpret_cast<std::byte*>(entries) + number * piece, piece);
      first += bytes;
    }
  }
};

}  // namespace echelon
