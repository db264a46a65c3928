#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "solvers/sparse/view.hpp"

// The native product's format: sliced ELL with a thread to a row, and a warp to each long row.
namespace echelon::gpu {

// How a slice stores the column of an entry, and the bytes that an entry then takes in double.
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

struct Slice {
  Offset first_strip;  // the values of strip s start at 32 s
  Offset first_index;  // in `near` or `far`
  // The rows are consecutive from this one or, if it is negative, listed from ~first_row on.
  LocalIndex first_row;
  std::uint16_t strips;
  Indexing indexing;
};

struct LongRow {
  Offset first_value;
  Offset first_index;  // in `far`
  LocalIndex row;
  LocalIndex length;
};

// In device memory.
template <class T>
struct SlicedArrays {
  const Slice* slices;
  const Strip* strips;
  const LongRow* long_rows;
  const LocalIndex* listed_rows;  // -1 where a slice is not full
  const std::uint16_t* near;
  const LocalIndex* far;
  const T* values;
  LocalIndex slice_count;
  LocalIndex long_row_count;
};

template <class T>
struct ProductVectors {
  View<const T> x;
  const T* ghosts;
  View<T> y;
  LocalIndex own_count;
  int columns;
};

template <class T>
void enqueue_product(const SlicedArrays<T>& matrix, const ProductVectors<T>& vectors,
                     cudaStream_t stream);

}  // namespace echelon::gpu
