#include "solvers/cuda/product_rows.cuh"

namespace echelon::gpu {
namespace {

// A thread keeps the sums of this many columns. The warps for further columns of the same rows
// stand next to it, and find the matrix in the cache.
constexpr int wide_tile = 4;

// Left to itself, ptxas aims at eight blocks, and has no registers for a batch of loads.
template <class T, int width, bool has_ghosts>
__global__ void __launch_bounds__(block_threads, sizeof(T) > sizeof(double) ? 2 : 3)
    multiply(const __grid_constant__ SliceIndex a, const T* values,
             const __grid_constant__ ProductVectors<T> vectors, ColumnGate gate) {
  const Offset warp = Offset{blockIdx.x} * block_warps + this_warp();
  const Offset tiles = width == 1 ? 1 : parts_covering(vectors.columns, width);
  const Offset item = warp / tiles;
  Tile<T, width, has_ghosts> tile{vectors, static_cast<int>(warp - item * tiles) * width, {}};
  bool is_wanted = false;
#pragma unroll
  for (int c = 0; c < width; ++c) is_wanted |= tile.has(c) && gate.is_open(tile.first_column + c);
  if (is_wanted && item < a.item_count()) {
    multiply_item(a, values, static_cast<LocalIndex>(item), tile);
  }
}

// A thread to each split row and column.
template <class T>
__global__ void __launch_bounds__(block_threads)
    add_chunks(const SplitRow* rows, Offset count, ProductVectors<T> vectors, ColumnGate gate) {
  const Offset thread = Offset{blockIdx.x} * block_threads + threadIdx.x;
  const auto column = static_cast<int>(thread % vectors.columns);
  if (thread >= count || !gate.is_open(column)) return;
  const SplitRow split = rows[thread / vectors.columns];
  const T* const sums = vectors.chunk_sums + Offset{split.first_chunk} * vectors.columns + column;
  T total = sums[0];
#pragma unroll 4
  for (Offset k = 1; k < split.chunks; ++k) total = total + sums[k * vectors.columns];
  store_row(vectors, column, split.row, total);
}

template <class T, int width>
auto kernel_for(const ProductVectors<T>& vectors) {
  return vectors.ghosts != nullptr ? multiply<T, width, true> : multiply<T, width, false>;
}

}  // namespace

template <class T>
void enqueue_product(const SliceIndex& matrix, const T* values, const ProductVectors<T>& vectors,
                     const Outlet& to) {
  const ColumnGate gate = to.gate_for(vectors.columns);
  const Offset warps = matrix.item_count() * parts_covering(vectors.columns, wide_tile);
  enqueue(vectors.columns == 1 ? kernel_for<T, 1>(vectors) : kernel_for<T, wide_tile>(vectors),
          parts_covering(warps, block_warps), to, matrix, values, vectors, gate);
  const Offset sums = Offset{matrix.split_row_count} * vectors.columns;
  enqueue(add_chunks<T>, parts_covering(sums, block_threads), to, matrix.split_rows, sums, vectors,
          gate);
}

#define INSTANTIATE(T)                                                                 \
  template void enqueue_product(const SliceIndex&, const T*, const ProductVectors<T>&, \
                                const Outlet&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
