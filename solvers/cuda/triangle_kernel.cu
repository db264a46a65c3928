#include "solvers/cuda/triangle_kernel.hpp"
#include "solvers/cuda/vigil.cuh"

// One launch solves a whole stage, with no barrier between levels. A solved value is its own flag,
// so a level costs one round trip: to the second-level cache, or within a piece to shared memory.
// The warps for a gang's columns stand side by side, and share its entries through the cache.
namespace echelon::gpu {
namespace {

constexpr int cache_line = 128;
// Each warp loads its next gang while the others solve theirs.
constexpr int piece_threads = 512;

template <class R>
using Bits = std::conditional_t<sizeof(R) == sizeof(std::int32_t), std::int32_t, std::int64_t>;

template <class To, class From>
__device__ __forceinline__ To same_bits(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

template <class T>
__device__ __forceinline__ bool is_unsolved(T value) {
  if constexpr (is_complex<T>) {
    return is_unsolved(value.re) || is_unsolved(value.im);
  } else {
    return same_bits<Bits<T>>(value) == -1;
  }
}

template <class T>
__device__ __forceinline__ T peek_at(const T* from) {
  if constexpr (is_complex<T>) {
    return {peek_at(&from->re), peek_at(&from->im)};
  } else {
    return same_bits<T>(peek(reinterpret_cast<const Bits<T>*>(from)));
  }
}

// A result that looks unsolved becomes another NaN.
template <class T>
__device__ __forceinline__ void publish(T* to, T value) {
  if constexpr (is_complex<T>) {
    publish(&to->re, value.re);
    publish(&to->im, value.im);
  } else {
    post(reinterpret_cast<Bits<T>*>(to),
         is_unsolved(value) ? Bits<T>{-2} : same_bits<Bits<T>>(value));
  }
}

// Where one column's solved values stand.
template <class T, bool in_pieces>
struct Solved {
  T* all;
  T* of_piece = nullptr;  // in shared memory
  LocalIndex piece_start = 0;

  __device__ __forceinline__ T* at(LocalIndex position) const {
    const bool is_inside = in_pieces && position >= piece_start;
    return (is_inside ? of_piece : all) + (position - (is_inside ? piece_start : 0));
  }
};

// Consecutive entries of a gang, one to a lane for each of `depth`.
template <class Stored, int depth>
struct Batch {
  Stored values[depth];
  LocalIndex sources[depth];

  template <class T>
  __device__ __forceinline__ void load(const GangArrays<T>& a, const Stored* all_values,
                                       const Gang& gang, LocalIndex first) {
    load_from(all_values + gang.first_value, gang, first, values);
    if (gang.is_near) {
      load_from(a.near + gang.first_source, gang, first, sources);
    } else {
      load_from(a.far + gang.first_source, gang, first, sources);
    }
  }

 private:
  template <class From, class To>
  static __device__ __forceinline__ void load_from(const From* from, const Gang& gang,
                                                   LocalIndex first, To (&to)[depth]) {
    const LocalIndex end = this_lane() < gang.lanes ? gang.entries : 0;
#pragma unroll
    for (int d = 0; d < depth; ++d) {
      const LocalIndex entry = first + d * gang.lanes + this_lane();
      to[d] = entry < end ? To(load_streaming(from + entry)) : To{};
    }
  }
};

// Asks for what follows the first batch, a line to a lane, so that it travels during the wait.
template <class E>
__device__ __forceinline__ void prefetch_rest(const E* entries, LocalIndex first, LocalIndex end) {
  const LocalIndex entry = first + this_lane() * static_cast<int>(cache_line / sizeof(E));
  if (entry < end) prefetch(entries + entry);
}

// Returns when all have been solved. Ghosts are there already, whatever they look like.
template <class T, int depth>
__device__ __forceinline__ void fetch(const LocalIndex (&sources)[depth],
                                      const T* const (&places)[depth], const Patience& patience,
                                      T (&operands)[depth]) {
#pragma unroll
  for (int d = 0; d < depth; ++d) operands[d] = sources[d] != 0 ? peek_at(places[d]) : T{};
  const auto is_missing = [&](int d) { return sources[d] > 0 && is_unsolved(operands[d]); };
#pragma unroll 1
  for (Vigil vigil;;) {
    bool any_missing = false;
#pragma unroll
    for (int d = 0; d < depth; ++d) any_missing |= is_missing(d);
    if (!any_missing || !vigil.goes_on(patience)) return;
#pragma unroll
    for (int d = 0; d < depth; ++d) {
      if (is_missing(d)) operands[d] = peek_at(places[d]);
    }
  }
}

// Takes a batch's entries off the sum of row `member`, in order. Lanes beyond the gang's rows have
// loaded further entries of those rows, and hand them over.
template <class T, class Stored, int depth>
__device__ __forceinline__ T subtract(const Gang& gang, LocalIndex first, int member,
                                      const Batch<Stored, depth>& batch, const T (&operands)[depth],
                                      T sum) {
  if (gang.lanes == gang.rows) {
#pragma unroll
    for (int d = 0; d < depth; ++d) {
      if (batch.sources[d] != 0) sum = multiply_add(-T(batch.values[d]), operands[d], sum);
    }
    return sum;
  }
#pragma unroll
  for (int d = 0; d < depth; ++d) {
    const LocalIndex left = gang.entries - first - d * gang.lanes;
#pragma unroll 1
    for (int lane = 0; lane < gang.lanes && lane < left; lane += gang.rows) {
      const LocalIndex source = from_lane(batch.sources[d], lane + member);
      const Stored value = from_lane(batch.values[d], lane + member);
      const T operand = from_lane(operands[d], lane + member);
      if (source != 0) sum = multiply_add(-T(value), operand, sum);
    }
  }
  return sum;
}

template <class T, class Stored, bool in_pieces>
__device__ __forceinline__ void solve_gang(const GangArrays<T>& a, const Stored* values,
                                           const StageWork<T>& work, const Gang gang, int column,
                                           const Solved<T, in_pieces> solved) {
  constexpr int depth = batch_depth<T>;
  const int member = this_lane() % gang.rows;
  const LocalIndex position = gang.first_position + member;
  const LocalIndex batch_entries = depth * gang.lanes;

  // All that does not depend on other rows is loaded before the wait.
  const LocalIndex row = a.rows[position];
  Batch<Stored, depth> batch;
  batch.load(a, values, gang, 0);
  prefetch_rest(values + gang.first_value, batch_entries, gang.entries);
  if (gang.is_near) {
    prefetch_rest(a.near + gang.first_source, batch_entries, gang.entries);
  } else {
    prefetch_rest(a.far + gang.first_source, batch_entries, gang.entries);
  }
  const T reciprocal = a.reciprocals[position];
  T sum = work.b[column][row];
  const T* places[depth];
  const auto locate = [&] {
#pragma unroll
    for (int d = 0; d < depth; ++d) {
      const LocalIndex source = batch.sources[d];
      const T* const own = solved.at(source < 0 ? position : position - source);
      const Offset beyond = Offset{source < 0 ? ~source : 0} * work.columns;
      places[d] = (source < 0 ? work.ghosts + column : own) + beyond;
    }
  };
  locate();

  if (gang.herald >= 0) {
#pragma unroll 1
    for (Vigil vigil;
         is_unsolved(peek_at(solved.at(gang.herald))) && vigil.goes_on(work.patience);) {
      if constexpr (!in_pieces) doze();
    }
  }
#pragma unroll 1
  for (LocalIndex first = 0; first < gang.entries; first += batch_entries) {
    const bool is_last = first + batch_entries >= gang.entries;
    Batch<Stored, depth> next{};  // it travels during the wait
    if (!is_last) next.load(a, values, gang, first + batch_entries);
    T operands[depth];
    fetch(batch.sources, places, work.patience, operands);
    sum = subtract(gang, first, member, batch, operands, sum);
    if (is_last) break;
    batch = next;
    locate();
  }

  if (this_lane() >= gang.rows) return;
  const T result = sum * reciprocal;
  if constexpr (in_pieces) publish(solved.at(position), result);
  publish(solved.all + position, result);
  work.x[column][row] = result;
}

template <class T, class Stored>
__global__ void __launch_bounds__(block_threads, 2)
    solve_gangs(const __grid_constant__ GangArrays<T> a, const Stored* values,
                const __grid_constant__ StageWork<T> work, ColumnGate gate) {
  const Offset warp = (Offset{take_ticket(work.ticket)} + 1) * block_warps + this_warp();
  const Offset gang = work.first + warp / work.columns;
  const auto column = static_cast<int>(warp % work.columns);
  if (gang >= work.end || !gate.is_open(column)) return;
  solve_gang(a, values, work, a.gangs[gang], column, Solved<T, false>{work.solved[column]});
}

template <class T, class Stored>
__global__ void __launch_bounds__(piece_threads, 1)
    solve_pieces(const __grid_constant__ GangArrays<T> a, const Piece* pieces, const Stored* values,
                 const __grid_constant__ StageWork<T> work, ColumnGate gate) {
  const Offset turn = take_ticket(work.ticket) + 1;
  const auto column = static_cast<int>(turn % work.columns);
  if (!gate.is_open(column)) return;
  const Piece piece = pieces[work.first + turn / work.columns];
  const Solved<T, true> solved{work.solved[column], shared_array<T, most_piece_rows<T>>(),
                               piece.first_position};
  auto* const words = reinterpret_cast<Bits<Real<T>>*>(solved.of_piece);
  for (LocalIndex w = threadIdx.x; w < piece.rows * parts_of<T>; w += piece_threads) words[w] = -1;
  __syncthreads();
#pragma unroll 1
  for (LocalIndex gang = piece.first_gang + this_warp(); gang < piece.end_gang;
       gang += piece_threads / lane_count) {
    solve_gang(a, values, work, a.gangs[gang], column, solved);
    __syncwarp();  // so that no lane waits for another of its own warp
  }
}

template <class T, class Stored>
void enqueue_with(const GangArrays<T>& a, const Stored* values, const StageWork<T>& work,
                  const Outlet& to) {
  const Offset items = Offset{work.end - work.first} * work.columns;
  const ColumnGate gate = to.gate_for(work.columns);
  if (a.pieces != nullptr) {
    enqueue<piece_threads>(solve_pieces<T, Stored>, items, to, a, a.pieces, values, work, gate);
  } else {
    enqueue(solve_gangs<T, Stored>, parts_covering(items, block_warps), to, a, values, work, gate);
  }
}

}  // namespace

template <class T>
void enqueue_stage(const GangArrays<T>& triangle, const StageWork<T>& work, const Outlet& to) {
  if constexpr (std::is_same_v<T, double>) {
    if (triangle.singles != nullptr) return enqueue_with(triangle, triangle.singles, work, to);
  }
  enqueue_with(triangle, triangle.values, work, to);
}

#define INSTANTIATE(T) \
  template void enqueue_stage(const GangArrays<T>&, const StageWork<T>&, const Outlet&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
