#include "solvers/direct/analysis/metis.hpp"

#include <metis.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <stdexcept>

namespace echelon {
namespace {

// Some builds of METIS seed the C library's generator and draw from it. While this lives, that has
// a state of its own, and no other thread is in METIS.
class BorrowedGenerator {
 public:
  BorrowedGenerator() : callers_(initstate(1, state_.data(), state_.size())) {}
  ~BorrowedGenerator() { setstate(callers_); }
  BorrowedGenerator(const BorrowedGenerator&) = delete;
  BorrowedGenerator& operator=(const BorrowedGenerator&) = delete;

 private:
  static inline std::mutex mutex_;
  std::scoped_lock<std::mutex> lock_{mutex_};
  alignas(std::int32_t) std::array<char, 128> state_{};
  char* callers_;
};

// METIS ends the process if it runs out of memory, so we meet that limit first, and throw.
void try_room_for_metis(const Pattern& graph) {
  const std::size_t bytes = sizeof(idx_t) * (10 * graph.nonzeros() + 50 * Offset{graph.rows()});
  release_host(allocate_host(bytes), bytes);
}

// A copy is needed only where METIS has 64-bit indices.
template <class Array>
idx_t* as_metis_indices(const Array& array, std::vector<idx_t>& copy) {
  if constexpr (std::is_same_v<typename Array::value_type, idx_t>) {
    return const_cast<idx_t*>(array.data());
  } else {
    copy.assign(array.begin(), array.end());
    return copy.data();
  }
}

}  // namespace

std::vector<Side> metis_separator(const WeightedGraph& graph, int seed) {
  std::array<idx_t, METIS_NOPTIONS> options{};
  METIS_SetDefaultOptions(options.data());
  options[METIS_OPTION_SEED] = seed;

  std::array<std::vector<idx_t>, 3> copies;
  idx_t* const pointers = as_metis_indices(graph.pointers, copies[0]);
  idx_t* const columns = as_metis_indices(graph.columns, copies[1]);
  idx_t* const weights = as_metis_indices(graph.weights, copies[2]);
  idx_t vertices = graph.rows();
  idx_t separator_weight = 0;
  std::vector<idx_t> parts(vertices);
  const BorrowedGenerator generator;
  try_room_for_metis(graph);
  if (METIS_ComputeVertexSeparator(&vertices, pointers, columns, weights, options.data(),
                                   &separator_weight, parts.data()) != METIS_OK) {
    throw std::logic_error("METIS refused a graph");
  }
  std::vector<Side> sides(vertices);
  std::ranges::transform(parts, sides.begin(), [](idx_t part) { return static_cast<Side>(part); });
  return sides;
}

}  // namespace echelon
