#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "solvers/sparse/view.hpp"

// The native triangular solve's format. Rows are sorted by level, and a row's *position* is its
// place in that order. Solved values are also kept by position, where neighbours read neighbours.
namespace echelon::gpu {

// Up to 32 rows of one level, which one warp solves once the gangs that they read have finished.
//
// Entry k of row r stands at (k << height_log) + r. Its *source* is the number of positions back to
// the row that it reads, ~slot for a ghost, or 0 for padding. That is 10 bytes an entry in double
// where all sources fit in 16 bits, and 12 otherwise, or 4 less with `singles`.
struct Gang {
  Offset first_value;
  Offset first_source;  // in `near` or `far`
  Offset first_awaited;
  LocalIndex first_position;
  LocalIndex entries;  // padding included
  LocalIndex awaited_count;
  std::uint8_t rows;
  std::uint8_t height_log;
  bool is_near;
};

// In device memory.
template <class T>
struct GangArrays {
  const Gang* gangs;
  const LocalIndex* awaited;  // gangs of the same stage, all of them earlier
  const LocalIndex* rows;     // by position
  const T* reciprocals;       // of the diagonal, by position
  const std::uint16_t* near;
  const LocalIndex* far;
  const T* values;
  const float* singles;  // in place of double values that are all exact in it, else null
};

template <class T>
struct StageWork {
  LocalIndex first_gang;
  LocalIndex end_gang;
  int columns;
  View<const T> b;
  const T* ghosts;
  View<T> x;
  View<T> solved;  // x by position
  // Zero when the solve starts.
  std::int32_t* ticket;
  std::int32_t* finished;  // one flag for each gang and column
  // Set if a warp gave up waiting.
  std::int32_t* stalled;
};

template <class T>
void enqueue_stage(const GangArrays<T>& triangle, const StageWork<T>& work, cudaStream_t stream);

}  // namespace echelon::gpu
