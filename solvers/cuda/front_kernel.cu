#include "solvers/cuda/front_kernel.hpp"
#include "solvers/cuda/launch.cuh"

// The arithmetic of local_factor.hpp. F is the type of the entries, and T that of the vectors. The
// blocks for a job's columns stand side by side, and share its entries through the cache.
namespace echelon::gpu {
namespace {

static_assert(rectangle_rows == block_threads);

// Odd, so that neither a row nor a column of a tile has two entries in one bank.
constexpr int tile_stride = lane_count + 1;

__device__ __forceinline__ int this_thread() { return static_cast<int>(threadIdx.x); }

// L, or U's transpose.
template <class F, class T>
struct PanelSide {
  const F* triangle;
  const F* rectangle;
  bool conjugates;

  __device__ __forceinline__ T widen(F entry) const {
    return convert<T>(conjugates ? conjugate(entry) : entry);
  }
};

template <class T>
__device__ __forceinline__ void add_links(const FrontArrays& a, const FrontTask task, T* w) {
  T* const front = w + task.place;
#pragma unroll 1
  for (LocalIndex i = this_thread(); i < task.size; i += block_threads) front[i] = T{};
#pragma unroll 1
  for (LocalIndex l = task.first_link; l < task.end_link; ++l) {
    const FactorLink link = a.links[l];
    __syncthreads();
#pragma unroll 1
    for (LocalIndex i = this_thread(); i < link.count; i += block_threads) {
      T& target = front[a.places[link.forward + i]];
      target = target + w[link.place + i];
    }
  }
}

template <class T>
__device__ __forceinline__ void fill_links(const FrontArrays& a, const FrontTask task, T* w) {
#pragma unroll 1
  for (LocalIndex l = task.first_link; l < task.end_link; ++l) {
    const FactorLink link = a.links[l];
#pragma unroll 1
    for (LocalIndex i = this_thread(); i < link.count; i += block_threads) {
      w[link.place + i] = w[task.place + a.places[link.backward + i]];
    }
  }
}

// One warp solves with a tile of the diagonal, whose column j starts at j * tile_stride.
template <bool forward, class T>
__device__ __forceinline__ void solve_tile(const T* tile, int size, T* y) {
  const int lane = this_lane();
  T sum = lane < size ? y[lane] : T{};
#pragma unroll 1
  for (int turn = 0; turn + 1 < size; ++turn) {
    const int source = forward ? turn : size - 1 - turn;
    const T known = from_lane(sum, source);
    if (forward ? source < lane && lane < size : lane < source) {
      const T entry = tile[forward ? source * tile_stride + lane : lane * tile_stride + source];
      sum = multiply_add(-entry, known, sum);
    }
  }
  if (lane < size) y[lane] = sum;
}

// 32 pivots at a time: a warp solves for them, and the block takes them off those still unknown.
template <bool forward, class F, class T>
__device__ __forceinline__ void solve_triangle(const FactorPanel& panel, PanelSide<F, T> side,
                                               T* y) {
  T* const tile = shared_array<T, lane_count * tile_stride>();
  const auto entry = [&](LocalIndex i, LocalIndex j) {
    return side.widen(side.triangle[panel.triangle_column(j) + i]);
  };
#pragma unroll 1
  for (LocalIndex done = 0; done < panel.pivots; done += lane_count) {
    const LocalIndex left = panel.pivots - done;
    const int size = left < lane_count ? left : lane_count;
    const LocalIndex first = forward ? done : left - size;
#pragma unroll
    for (int turn = 0; turn < lane_count / block_warps; ++turn) {
      const int i = this_lane();
      const int j = turn * block_warps + this_warp();
      if (j < i && i < size) tile[j * tile_stride + i] = entry(first + i, first + j);
    }
    __syncthreads();
    if (this_warp() == 0) solve_tile<forward>(tile, size, y + first);
    if (size == left) return;
    __syncthreads();
#pragma unroll 1
    for (LocalIndex unknown = this_thread(); unknown < left - size; unknown += block_threads) {
      const LocalIndex target = forward ? first + size + unknown : unknown;
      T sum = y[target];
#pragma unroll 4
      for (int turn = 0; turn < lane_count; ++turn) {
        const LocalIndex source = first + (forward ? turn : lane_count - 1 - turn);
        sum = multiply_add(-(forward ? entry(target, source) : entry(source, target)), y[source],
                           sum);
      }
      y[target] = sum;
    }
  }
}

// A thread to a row.
template <class F, class T>
__device__ __forceinline__ void subtract_rectangle(const FactorPanel& panel, PanelSide<F, T> side,
                                                   FrontOperation share, T* y) {
#pragma unroll 1
  for (LocalIndex i = share.part * rectangle_rows + this_thread(); i < panel.below;
       i += share.parts * rectangle_rows) {
    const F* entry = side.rectangle + i;
    T sum = y[panel.pivots + i];
#pragma unroll 8
    for (LocalIndex j = 0; j < panel.pivots; ++j, entry += panel.below) {
      sum = multiply_add(-side.widen(load_streaming(entry)), y[j], sum);
    }
    y[panel.pivots + i] = sum;
  }
}

// `dot_lanes` threads to a column.
template <class F, class T>
__device__ __forceinline__ void subtract_dots(const FactorPanel& panel, PanelSide<F, T> side,
                                              FrontOperation share, T* y) {
  constexpr int warp_columns = lane_count / dot_lanes;
  const T* const known = y + panel.pivots;
#pragma unroll 1
  for (LocalIndex first = share.part * rectangle_columns + this_warp() * warp_columns;
       first < panel.pivots; first += share.parts * rectangle_columns) {
    const LocalIndex j = first + this_lane() / dot_lanes;
    const LocalIndex count = j < panel.pivots ? panel.below : 0;
    T sum{};
#pragma unroll 8
    for (LocalIndex i = this_lane() % dot_lanes; i < count; i += dot_lanes) {
      const F entry = load_streaming(side.rectangle + Offset{j} * panel.below + i);
      sum = multiply_add(side.widen(entry), known[i], sum);
    }
#pragma unroll
    for (int distance = dot_lanes / 2; distance > 0; distance /= 2) {
      sum = sum + from_lane(sum, this_lane() ^ distance);
    }
    if (j < panel.pivots && this_lane() % dot_lanes == 0) y[j] = y[j] - sum;
  }
}

template <class F, class T>
__device__ __forceinline__ void divide_by_pivots(const FactorPanel& panel, FactorSymmetry symmetry,
                                                 T* y) {
  const LocalIndex k = panel.pivots;
  const F* const inverse = static_cast<const F*>(panel.entries) + panel.inverse_offset(symmetry);
  const F* const beside = inverse + k;
  const auto left_of = [&](LocalIndex j) {
    return panel.has_pairs && j > 0 && j < k ? y[j - 1] : T{};
  };
  T before = left_of(this_thread());
#pragma unroll 1
  for (LocalIndex first = 0; first < k; first += block_threads) {
    const LocalIndex j = first + this_thread();
    T sum = j < k ? convert<T>(inverse[j]) * y[j] : T{};
    if (panel.has_pairs) {
      if (j > 0 && j < k) sum = multiply_add(convert<T>(beside[j - 1]), before, sum);
      if (j + 1 < k) {
        const F above = symmetry == FactorSymmetry::hermitian ? conjugate(beside[j]) : beside[j];
        sum = multiply_add(convert<T>(above), y[j + 1], sum);
      }
      before = left_of(j + block_threads);  // one of them is about to be overwritten
      __syncthreads();
    }
    if (j < k) y[j] = sum;
  }
}

template <bool forward, class F, class T>
__device__ __forceinline__ void operate(const FrontArrays& a, const FrontOperation operation,
                                        T* w) {
  using Kind = FrontOperation::Kind;
  if (operation.kind == Kind::links) {
    const FrontTask task = a.tasks[operation.index];
    return forward ? add_links(a, task, w) : fill_links(a, task, w);
  }
  const FactorPanel panel = a.panels[operation.index];
  const F* triangle = static_cast<const F*>(panel.entries);
  if (!forward && a.symmetry == FactorSymmetry::general) triangle += panel.side_size();
  const PanelSide<F, T> side{triangle, triangle + panel.triangle_size(),
                             !forward && a.symmetry == FactorSymmetry::hermitian};
  T* const y = w + panel.place;
  if (operation.kind == Kind::triangle) {
    solve_triangle<forward>(panel, side, y);
  } else if constexpr (forward) {
    if (operation.kind == Kind::rectangle) subtract_rectangle(panel, side, operation, y);
    if (operation.kind == Kind::pivots) divide_by_pivots<F>(panel, a.symmetry, y);
  } else if (operation.kind == Kind::rectangle) {
    subtract_dots(panel, side, operation, y);
  }
}

// Left to choose how many blocks share a multiprocessor, nvcc spills registers.
template <bool forward, class F, class T>
__global__ void __launch_bounds__(block_threads, sizeof(T) > sizeof(double) ? 3 : 4)
    do_jobs(FrontArrays a, FrontJobs<T> jobs, ColumnGate gate) {
  const int block = static_cast<int>(blockIdx.x);
  if (!gate.is_open(block % jobs.columns)) return;
  const Offset job = jobs.first + block / jobs.columns;
  T* const w = jobs.w[block % jobs.columns];
  const Offset first = a.job_starts[job];
  const Offset count = a.job_starts[job + 1] - first;
#pragma unroll 1
  for (Offset turn = 0; turn < count; ++turn) {
    if (turn > 0) __syncthreads();
    operate<forward, F>(a, a.operations[first + (forward ? turn : count - 1 - turn)], w);
  }
}

template <class F, class T>
auto kernel_for(bool forward) {
  return forward ? do_jobs<true, F, T> : do_jobs<false, F, T>;
}

}  // namespace

template <class T>
void enqueue_fronts(const FrontArrays& factor, const FrontJobs<T>& jobs, const Outlet& to) {
  enqueue(factor.single_precision ? kernel_for<Narrow<T>, T>(jobs.forward)
                                  : kernel_for<T, T>(jobs.forward),
          (jobs.end - jobs.first) * jobs.columns, to, factor, jobs, to.gate_for(jobs.columns));
}

#define INSTANTIATE(T) \
  template void enqueue_fronts(const FrontArrays&, const FrontJobs<T>&, const Outlet&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
