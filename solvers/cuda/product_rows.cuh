#pragma once

#include "solvers/cuda/launch.cuh"
#include "solvers/cuda/product_kernel.hpp"

// A warp's share of a product.
namespace echelon::gpu {

template <class T>
__device__ __forceinline__ void store_row(const ProductVectors<T>& vectors, int column,
                                          LocalIndex row, T sum) {
  if (vectors.ending.z.data != nullptr) sum = vectors.ending.bind(column)(row, sum);
  vectors.y[column][row] = sum;
}

// One thread's sums for up to `width` columns.
template <class T, int width, bool has_ghosts>
struct Tile {
  // How many entries a thread loads before it uses any, to keep the memory busy.
  static constexpr int batch = width > 1 ? 2 : sizeof(T) > sizeof(double) ? 4 : 8;

  const ProductVectors<T>& vectors;
  int first_column;
  T sums[width];

  __device__ __forceinline__ bool has(int c) const {
    return width == 1 || first_column + c < vectors.columns;
  }

  // Without a branch, which would part the loads.
  __device__ __forceinline__ T operand(int column, LocalIndex j) const {
    const bool is_ghost = has_ghosts && j >= vectors.own_count;
    const T* const first = is_ghost ? vectors.ghosts + column : vectors.x[column];
    return first[Offset{j - (is_ghost ? vectors.own_count : 0)} * (is_ghost ? vectors.columns : 1)];
  }

  // A negative column marks padding, which takes no part: 0 times infinity is not 0. It does load
  // an operand, since a thread has too few predicates for a batch.
  __device__ __forceinline__ void add(const T (&values)[batch], const LocalIndex (&at)[batch]) {
    T operands[batch][width] = {};
#pragma unroll
    for (int c = 0; c < width; ++c) {
      if (!has(c)) continue;
#pragma unroll
      for (int b = 0; b < batch; ++b)
        operands[b][c] = operand(first_column + c, at[b] < 0 ? 0 : at[b]);
    }
#pragma unroll
    for (int b = 0; b < batch; ++b) {
#pragma unroll
      for (int c = 0; c < width; ++c) {
        if (at[b] >= 0) sums[c] = multiply_add(values[b], operands[b][c], sums[c]);
      }
    }
  }

  // So that the ending's operands travel while the row is summed.
  __device__ __forceinline__ void ask_for_ending(LocalIndex row) const {
    const Ending<T>& ending = vectors.ending;
    if (width > 1 || ending.z.data == nullptr) return;
    prefetch(ending.z[first_column] + row);
    if (ending.inverse_diagonal == nullptr) return;
    prefetch(ending.inverse_diagonal + row);
    prefetch(ending.r[first_column] + row);
  }

  __device__ __forceinline__ void store(LocalIndex row) const {
#pragma unroll
    for (int c = 0; c < width; ++c) {
      if (has(c)) store_row(vectors, first_column + c, row, sums[c]);
    }
  }

  __device__ __forceinline__ void store_chunk(LocalIndex row) {
#pragma unroll
    for (int c = 0; c < width; ++c) sums[c] = fold_warp(sums[c]);
    if (this_lane() != 0) return;
    if (row >= 0) return store(row);
#pragma unroll
    for (int c = 0; c < width; ++c) {
      if (has(c)) vectors.chunk_sums[Offset{~row} * vectors.columns + first_column + c] = sums[c];
    }
  }
};

// column_of(strip, base) is where this thread's entry of a strip stands.
template <class T, class Sums, class Locate>
__device__ __forceinline__ void add_strips(const Strip* strips, const T* values, int count,
                                           Sums& tile, Locate column_of) {
#pragma unroll 1
  for (int first = 0; first < count; first += Sums::batch) {
    T entries[Sums::batch];
    LocalIndex columns[Sums::batch];
#pragma unroll
    for (int b = 0; b < Sums::batch; ++b) {
      // Past the end it loads the last strip again, so that no branch stands between the loads.
      const bool inside = first + b < count;
      const int strip = inside ? first + b : count - 1;
      entries[b] = load_streaming(values + strip * lane_count);
      const Strip header = strips[strip];
      const LocalIndex column = column_of(strip, header.base);
      columns[b] = inside && (header.rows >> this_lane() & 1U) != 0 ? column : -1;
    }
    tile.add(entries, columns);
  }
}

template <class T, class Sums>
__device__ __forceinline__ void multiply_slice(const SliceIndex& a, const T* values,
                                               const Slice slice, Sums& tile) {
  const LocalIndex row = slice.first_row >= 0 ? slice.first_row + this_lane()
                                              : a.listed_rows[~slice.first_row + this_lane()];
  if (row >= 0) tile.ask_for_ending(row);
  const auto add = [&](auto column_of) {
    add_strips(a.strips + slice.first_strip, values + slice.first_strip * lane_count + this_lane(),
               slice.strips, tile, column_of);
  };
  const int leaders = __popc(slice.leaders);
  const Offset index = slice.first_index + __popc(slice.leaders << (31 - this_lane())) - 1;
  if (slice.indexing == Indexing::diagonal) {
    add([row](int /*strip*/, LocalIndex base) { return base + row; });
  } else if (slice.indexing == Indexing::near) {
    add([near = a.near + index, leaders](int strip, LocalIndex base) {
      return base + load_streaming(near + strip * leaders);
    });
  } else {
    add([far = a.far + index, leaders](int strip, LocalIndex /*base*/) {
      return load_streaming(far + strip * leaders);
    });
  }
  if (row >= 0) tile.store(row);
}

template <class T, class Sums>
__device__ __forceinline__ void multiply_chunk(const SliceIndex& a, const T* values,
                                               const Chunk chunk, Sums& tile) {
#pragma unroll 1
  for (LocalIndex first = this_lane(); first < chunk.length; first += Sums::batch * lane_count) {
    T entries[Sums::batch];
    LocalIndex columns[Sums::batch];
#pragma unroll
    for (int b = 0; b < Sums::batch; ++b) {
      const bool inside = first + b * lane_count < chunk.length;
      const LocalIndex k = inside ? first + b * lane_count : first;
      entries[b] = load_streaming(values + chunk.first_value + k);
      const LocalIndex column = load_streaming(a.far + chunk.first_index + k);
      columns[b] = inside ? column : -1;
    }
    tile.add(entries, columns);
  }
  tile.store_chunk(chunk.row);
}

// Chunks come first, so that none is left to run alone at the end.
template <class T, class Sums>
__device__ __forceinline__ void multiply_item(const SliceIndex& a, const T* values, LocalIndex item,
                                              Sums& tile) {
  if (item < a.chunk_count) {
    multiply_chunk(a, values, a.chunks[item], tile);
  } else {
    multiply_slice(a, values, a.slices[item - a.chunk_count], tile);
  }
}

}  // namespace echelon::gpu
