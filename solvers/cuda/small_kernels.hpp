#pragma once

#include "solvers/cuda/outlet.hpp"
#include "solvers/sparse/rounding.hpp"
#include "solvers/sparse/view.hpp"

namespace echelon::gpu {

// Entry i of column c is at data[(rows ? rows[i] : i) * row_step + c * column_step].
template <class T>
struct Strided {
  T* data;
  const LocalIndex* rows;
  Offset row_step;
  Offset column_step;
};

template <class T>
Strided<T> rows_of(View<T> view, const LocalIndex* rows = nullptr) {
  return {view.data, rows, 1, view.stride};
}

// Gathers and scatters, which put vectors into the shape that cuSPARSE wants.
template <class T>
void enqueue_move(Strided<const T> from, Strided<T> to, LocalIndex rows, int columns,
                  const Outlet& outlet);

// As round_entries does. It sets `overflow` where that is false.
void enqueue_narrowing(Rounding how, const double* from, float* to, Offset count,
                       std::int32_t* overflow, const Outlet& outlet);

// A kernel that does nothing: the test of whether the card runs this build's code.
cudaError_t try_kernel(cudaStream_t stream);

}  // namespace echelon::gpu
