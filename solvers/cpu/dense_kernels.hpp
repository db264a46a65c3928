#pragma once

#include "comm/index.hpp"
#include "solvers/cpu/simd_target.hpp"
#include "solvers/sparse/scalar.hpp"

// The dense arithmetic of the direct solver, on the host. Each entry is one fixed chain of
// operations, so no SIMD width and no way of cutting a matrix into calls changes a bit.
namespace echelon {

// A kernel may read, and write back unchanged, this many bytes past the end of a column.
constexpr std::size_t dense_slack_bytes = 64;
// The rows of B in a packed strip.
constexpr int strip_columns = 4;

// A matrix with few columns. Column after column, `row_step` is 1. Packed in strips of `step` rows,
// it is the number of columns, and only the first row of a strip may be asked for.
template <class F>
struct Tall {
  const F* data;
  Offset step;  // from an entry to the one on its right
  Offset row_step = 1;

  Tall from_row(Offset row) const { return {data + row * row_step, step, row_step}; }
};

// C -= A B^T. Each entry subtracts its products in ascending order, and a complex one takes the
// real part of b and then the imaginary part.
template <class F>
struct DenseUpdate {
  F* c;
  Offset c_step;
  LocalIndex rows;
  int columns;
  int depth;
  Tall<F> a;
  Tall<F> b;
  bool conjugates = false;  // B
  bool lower = false;       // entries above C's diagonal do not matter
};

template <class F>
struct DenseKernels {
  int strip_rows;  // of a packed A; they divide 96
  void (*subtract)(const DenseUpdate<F>& update);
  // Packs rows in strips of `strip`, which is one of the two above. The last strip takes full room.
  void (*pack)(Tall<F> from, LocalIndex rows, int depth, int strip, F* to);
  // out = x * factor, which may be in place. False unless every part of it is within `limit`.
  bool (*scale)(const F* x, LocalIndex count, F factor, F* out, Real<F> limit);
  // y[places[i] - origin] += x[i], for ascending places.
  void (*scatter_add)(const F* x, const LocalIndex* places, LocalIndex count, F* y,
                      LocalIndex origin);
};

template <class F>
DenseKernels<F> dense_kernels(SimdTarget target);

}  // namespace echelon
