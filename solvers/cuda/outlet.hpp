#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "solvers/sparse/scalar.hpp"

namespace echelon::gpu {

// Says which columns of an operator are wanted.
struct ColumnGate {
  const std::int32_t* open = nullptr;  // in device memory; null if all are

  ECHELON_INLINE bool is_open(int column) const { return open == nullptr || open[column] != 0; }
};

// Where a kernel goes.
struct Outlet {
  cudaStream_t stream;
  std::int64_t* launches;
  ColumnGate gate;
  int gated_columns = 0;

  ColumnGate gate_for(int columns) const { return columns == gated_columns ? gate : ColumnGate{}; }
};

}  // namespace echelon::gpu
