#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/host_array.hpp"

namespace echelon {

// Memory for fronts, which come and go, and for the factor, which takes their place. Fresh pages
// cost more than the arithmetic of a small front, so none goes back to the system before the end.
// Every piece has the slack that the dense kernels need.
class FrontPool {
 public:
  explicit FrontPool(std::size_t expected_bytes);

  void* take(std::size_t bytes);
  void give_back(void* piece, std::size_t bytes);
  // Whole cache lines of a piece, whose rest is then never given back as one.
  void give_back_part(std::byte* start, std::size_t bytes);
  // For as long as the pool lives.
  void* keep(std::size_t bytes);
  // Returns the pages that are free to the system.
  void trim();

 private:
  void add_hole(std::byte* start, std::size_t bytes);
  void remove_hole(std::map<std::byte*, std::size_t>::iterator hole);

  std::size_t chunk_bytes_;
  std::vector<HostArray<std::byte>> chunks_;
  std::byte* untouched_ = nullptr;  // the end of the last chunk, which is used last
  std::size_t untouched_bytes_ = 0;
  std::map<std::byte*, std::size_t> holes_;
  std::set<std::pair<std::size_t, std::byte*>> holes_by_size_;
  std::byte* slab_ = nullptr;  // small pieces that are kept lie together, in the order of the solve
  std::size_t slab_bytes_ = 0;
};

}  // namespace echelon
