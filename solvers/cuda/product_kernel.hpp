#pragma once

#include <cstdint>

#include "solvers/backend/routines/ending.hpp"
#include "solvers/cuda/outlet.hpp"

// The native product's format: sliced ELL with a thread to a row, and a warp to each chunk of a
// long row.
namespace echelon::gpu {

// How a slice stores the column of an entry, and the most bytes that an entry then takes in double.
enum class Indexing : std::uint16_t {
  diagonal,  // its strip's base plus the row: 8.25
  near,      // its strip's base plus 16 bits: 10.25
  far,       // 32 bits: 12.25
};

// One entry of each of a slice's 32 rows, or padding where the row's bit is clear.
struct alignas(8) Strip {
  LocalIndex base;
  std::uint32_t rows;
};

struct alignas(16) Slice {
  Offset first_strip;  // the values of strip s start at 32 s
  Offset first_index;  // in `near` or `far`
  // The rows are consecutive from this one or, if it is negative, listed from ~first_row on.
  LocalIndex first_row;
  // The rows that store indices. Each of the others has the columns of the row before it, as within
  // a mesh's node.
  std::uint32_t leaders;
  std::uint16_t strips;
  Indexing indexing;
};

struct Chunk {
  Offset first_value;
  Offset first_index;  // in `far`
  LocalIndex row;      // or ~n, for the nth of the chunks whose rows are split
  LocalIndex length;
};

// A row of several chunks.
struct SplitRow {
  LocalIndex row;
  LocalIndex first_chunk;
  LocalIndex chunks;
};

// All but the values. The arrays are in device memory.
struct SliceIndex {
  const Slice* slices;
  const Strip* strips;
  const Chunk* chunks;
  const SplitRow* split_rows;
  const LocalIndex* listed_rows;  // -1 where a slice is not full
  const std::uint16_t* near;
  const LocalIndex* far;
  LocalIndex slice_count;
  LocalIndex chunk_count;
  LocalIndex split_row_count;

  // An item is a warp's work.
  ECHELON_INLINE LocalIndex item_count() const { return chunk_count + slice_count; }
};

struct ResidentRows {
  SliceIndex index;
  const SliceIndex* index_on_device;
  Offset value_count;
};

template <class T>
struct ProductVectors {
  View<const T> x;
  const T* ghosts;  // null if no row reads one
  View<T> y;
  Ending<T> ending;  // none if its z is null
  T* chunk_sums;     // of the split rows, with their columns interleaved
  LocalIndex own_count;
  int columns;
};

template <class T>
void enqueue_product(const SliceIndex& matrix, const T* values, const ProductVectors<T>& vectors,
                     const Outlet& to);

}  // namespace echelon::gpu
