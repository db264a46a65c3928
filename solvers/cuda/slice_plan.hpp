#pragma once

#include <vector>

#include "solvers/backend/cuda_options.hpp"
#include "solvers/cuda/product_kernel.hpp"
#include "solvers/sparse/csr.hpp"

namespace echelon::gpu {

// Some of a matrix's rows in the format of product_kernel.hpp, on the host and without values.
struct SlicePlan {
  std::vector<Slice> slices;
  std::vector<Strip> strips;
  std::vector<Chunk> chunks;
  std::vector<Offset> chunk_origins;  // in the matrix
  std::vector<SplitRow> split_rows;
  std::vector<LocalIndex> listed_rows;
  std::vector<std::uint16_t> near;
  std::vector<LocalIndex> far;
  Offset value_count = 0;  // the strips', and then the chunks'

  // Of the rows that are split.
  LocalIndex shared_chunks() const {
    return split_rows.empty() ? 0 : split_rows.back().first_chunk + split_rows.back().chunks;
  }
};

// Of the rows that read ghosts, or of the others.
SlicePlan plan_slices(const Pattern& a, bool boundary, std::size_t value_bytes,
                      const LentThreads& threads);

// It needs neither `near` nor `far`.
template <class T>
HostArray<T> sliced_values(const SlicePlan& plan, const Csr<T>& a, const LentThreads& threads);

}  // namespace echelon::gpu
