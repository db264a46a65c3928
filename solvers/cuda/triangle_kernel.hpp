#pragma once

#include <cstdint>

#include "solvers/cuda/outlet.hpp"
#include "solvers/cuda/patience.hpp"
#include "solvers/sparse/view.hpp"

// The native triangular solve's format. The rows of a stage, or of one of its blocks, are sorted by
// level, and a row's *position* is its place in that order. Solved values are also kept by
// position, where neighbours read neighbours.
namespace echelon::gpu {

// Up to 32 rows of one level, which one warp solves.
//
// Entry k of row r stands at k * rows + r. Its *source* is the number of positions back to the row
// that it reads, ~slot for a ghost, or 0 for padding. That is 10 bytes an entry in double where all
// sources fit in 16 bits, and 12 otherwise, or 4 less in single precision.
struct alignas(16) Gang {
  Offset first_value;
  Offset first_source;  // in `near` or `far`
  LocalIndex first_position;
  LocalIndex entries;  // padding included
  // A position that is solved shortly before the last that it reads, or -1. Warps that are far from
  // their turn watch only that, and leave the cache to the others.
  LocalIndex herald;
  std::uint8_t rows;
  std::uint8_t lanes;  // that load entries: a multiple of `rows`
  bool is_near;
};

// Consecutive gangs of one block, which a thread block solves in shared memory.
struct Piece {
  LocalIndex first_gang;
  LocalIndex end_gang;
  LocalIndex first_position;
  LocalIndex rows;
};

template <class T>
constexpr LocalIndex most_piece_rows = 47 * 1024 / sizeof(T);

// How many entries a thread loads before it waits.
template <class T>
constexpr int batch_depth = sizeof(T) > sizeof(double) ? 4 : 8;

// In device memory.
template <class T>
struct GangArrays {
  const Gang* gangs;
  const Piece* pieces;     // null, unless the rows are in blocks
  const LocalIndex* rows;  // by position
  const T* reciprocals;    // of the diagonal, by position
  const std::uint16_t* near;
  const LocalIndex* far;
  const T* values;
  const float* singles;  // in place of double values that are all exact in it, else null
};

// A solve starts with this in every byte of `solved` and of the tickets. It makes a NaN, and -1.
constexpr int unsolved_byte = 0xff;

template <class T>
struct StageWork {
  // Gangs, or pieces if there are any.
  LocalIndex first;
  LocalIndex end;
  int columns;
  View<const T> b;
  const T* ghosts;
  View<T> x;
  View<T> solved;  // x by position
  std::int32_t* ticket;
  Patience patience;
};

template <class T>
void enqueue_stage(const GangArrays<T>& triangle, const StageWork<T>& work, const Outlet& to);

}  // namespace echelon::gpu
