#pragma once

#include "solvers/backend/one_of.hpp"
#include "solvers/backend/routines/smoothing.hpp"
#include "solvers/cuda/product_kernel.hpp"

// Many small steps in one launch, with a thread block for each column.
namespace echelon::gpu {

// Without ghosts or split rows.
template <class T>
struct SmallProduct {
  const SliceIndex* index;  // in device memory
  const T* values;
  ProductVectors<T> vectors;
};

template <class Routine>
struct SmallMap {
  Routine routine;
  LocalIndex rows;
};

// All that a multigrid cycle does on a coarse level.
using SmallStep = OneOf<SmallProduct<float>, SmallProduct<double>, SmallMap<ChebyshevFirst<float>>,
                        SmallMap<ChebyshevFirst<double>>, SmallMap<Recast<float, double>>,
                        SmallMap<Recast<double, float>>>;

// They travel as the kernel's argument, so a graph can hold them.
struct SmallSteps {
  static constexpr int most = 4000 / sizeof(SmallStep);

  SmallStep steps[most];
};

void enqueue_joined(const SmallSteps& steps, int count, int columns, const Outlet& to);

}  // namespace echelon::gpu
