#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "base/host_array.hpp"

namespace echelon {

// Memory for fronts, which come and go, and for the factor, which takes their place. Fresh pages
// cost more than the arithmetic of a small front, so none goes back to the system before the end.
// Every piece has the slack that the dense kernels need. It serves one thread at a time.
class FrontPool {
 public:
  explicit FrontPool(std::size_t expected_bytes);
  // One of several that threads have side by side, while the source rests. It borrows its memory
  // from there, and holds little that is free. A piece may be given back to any of them.
  explicit FrontPool(FrontPool* source);

  void* take(std::size_t bytes);
  void give_back(void* piece, std::size_t bytes);
  // Whole cache lines of a piece, whose rest is then never given back as one.
  void give_back_part(std::byte* start, std::size_t bytes);
  // For as long as the pool lives.
  void* keep(std::size_t bytes);
  // Returns the pages that are free to the system.
  void trim();
  // Returns all that is free to the source.
  void return_holes();

 private:
  std::byte* take_exactly(std::size_t bytes);
  std::byte* take_untouched(std::size_t bytes);
  std::byte* borrow(std::size_t bytes);
  void repay(std::byte* start, std::size_t bytes);
  void add_hole(std::byte* start, std::size_t bytes);
  void remove_hole(std::map<std::byte*, std::size_t>::iterator hole);

  FrontPool* source_ = nullptr;
  std::mutex lending_;
  std::size_t chunk_bytes_;
  std::vector<HostArray<std::byte>> chunks_;
  std::byte* untouched_ = nullptr;  // the end of the last chunk, which is used last
  std::size_t untouched_bytes_ = 0;
  std::byte* unmapped_ = nullptr;  // no page of that chunk has been used from here on
  std::map<std::byte*, std::size_t> holes_;
  std::set<std::pair<std::size_t, std::byte*>> holes_by_size_;
  std::byte* slab_ = nullptr;  // small pieces that are kept lie together, in the order of the solve
  std::size_t slab_bytes_ = 0;
};

}  // namespace echelon
