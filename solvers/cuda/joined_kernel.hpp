#pragma once

#include "solvers/backend/one_of.hpp"
#include "solvers/backend/routines/common.hpp"
#include "solvers/backend/routines/smoothing.hpp"
#include "solvers/cuda/patience.hpp"
#include "solvers/cuda/product_kernel.hpp"

// Many small steps in one launch, each of which follows the last.
namespace echelon::gpu {

// Without split rows.
template <class T>
struct SmallProduct {
  const SliceIndex* index;  // in device memory
  const T* values;
  LocalIndex item_count;
  ProductVectors<T> vectors;
};

template <class Routine>
struct SmallMap {
  Routine routine;
  LocalIndex rows;
};

// All that a multigrid cycle does on a coarse level, or at a rank's boundary.
using SmallStep =
    OneOf<SmallProduct<float>, SmallProduct<double>, SmallMap<ChebyshevFirst<float>>,
          SmallMap<ChebyshevFirst<double>>, SmallMap<Recast<float, double>>,
          SmallMap<Recast<double, float>>, SmallMap<Pack<float>>, SmallMap<Pack<double>>>;

// They travel as the kernel's argument, of at most 4 KiB, so a graph can hold them.
struct SmallSteps {
  static constexpr int most = 3800 / sizeof(SmallStep);

  SmallStep steps[most];
};

// Counts of thread blocks, in device memory. They are 0 between launches.
struct BlockCounts {
  std::int32_t* started;
  std::int32_t* finished;
  Patience patience;
};

void enqueue_joined(const SmallSteps& steps, int count, int columns, const BlockCounts& counts,
                    const Outlet& to);

}  // namespace echelon::gpu
