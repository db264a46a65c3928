#pragma once

#include "comm/index.hpp"
#include "solvers/sparse/scalar.hpp"

// The order of every floating-point sum. Each kernel on each back end must round as these do.
namespace echelon {

// Long sums run in this many interleaved lanes, which suits a warp and SIMD alike.
constexpr int lane_count = 32;
// A row of a product with more entries than this is summed in lanes.
constexpr LocalIndex longest_chained_row = 128;
// It is summed in chunks of this many, which are then added in turn, so that warps can share it.
constexpr LocalIndex row_chunk = 2048;

constexpr LocalIndex chunks_in(LocalIndex length) { return (length - 1) / row_chunk + 1; }

// The fixed tree over the lanes: lane l takes lane l + 16, then l + 8, and so on. Constant
// distances let the compiler keep it in registers.
template <int distance = lane_count / 2, class T>
ECHELON_INLINE T fold_lanes(T (&lanes)[lane_count]) {
  for (int l = 0; l < distance; ++l) lanes[l] = lanes[l] + lanes[l + distance];
  if constexpr (distance > 1) {
    return fold_lanes<distance / 2>(lanes);
  } else {
    return lanes[0];
  }
}

// A row of a product, from +0 in ascending global column order. x(k) is entry k's operand.
template <class T, class Fetch>
ECHELON_INLINE T row_product(const T* values, LocalIndex length, Fetch x) {
  if (length <= longest_chained_row) {
    T sum{};
    for (LocalIndex k = 0; k < length; ++k) sum = multiply_add(values[k], x(k), sum);
    return sum;
  }
  T total{};
  for (LocalIndex first = 0; first < length; first += row_chunk) {
    T lanes[lane_count] = {};
    for (LocalIndex k = first; k < length && k - first < row_chunk; ++k) {
      T& lane = lanes[static_cast<unsigned>(k) % lane_count];
      lane = multiply_add(values[k], x(k), lane);
    }
    total = first == 0 ? fold_lanes(lanes) : total + fold_lanes(lanes);
  }
  return total;
}

}  // namespace echelon
