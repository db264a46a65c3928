#pragma once

#include "solvers/backend/local_factor.hpp"
#include "solvers/cuda/outlet.hpp"

// A solve with a direct factor, cut into *operations*. A *job* is a run of them that one thread
// block does for one column, and a launch holds jobs that are independent. The backward solve takes
// the same launches and operations in reverse.
namespace echelon::gpu {

// The rectangle under a triangle is dealt out in so many rows forward, and columns backward.
constexpr LocalIndex rectangle_rows = 256;
constexpr LocalIndex rectangle_columns = rectangle_rows / dot_lanes;

struct FrontOperation {
  enum class Kind { links, triangle, rectangle, pivots };

  Kind kind;
  LocalIndex index;  // of the task for `links`, and otherwise of the panel
  // Of a rectangle that several jobs share.
  LocalIndex part = 0;
  LocalIndex parts = 1;
};

// In device memory, as are the panels' entries.
struct FrontArrays {
  const FrontOperation* operations;
  const Offset* job_starts;  // in `operations`, and its end
  const FrontTask* tasks;
  const FactorLink* links;
  const FactorPanel* panels;
  const LocalIndex* places;
  FactorSymmetry symmetry;
  bool single_precision;
};

template <class T>
struct FrontJobs {
  Offset first;
  Offset end;
  bool forward;
  int columns;
  View<T> w;
};

template <class T>
void enqueue_fronts(const FrontArrays& factor, const FrontJobs<T>& jobs, const Outlet& to);

}  // namespace echelon::gpu
