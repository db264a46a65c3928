#pragma once

#include <vector>

#include "solvers/backend/cuda_options.hpp"
#include "solvers/backend/kernels.hpp"
#include "solvers/cuda/triangle_kernel.hpp"

namespace echelon::gpu {

// A triangle in the format of triangle_kernel.hpp, on the host and without values.
struct GangPlan {
  Triangle side;
  std::vector<Gang> gangs;
  std::vector<Piece> pieces;
  std::vector<LocalIndex> stage_starts{0};  // gangs, or pieces if there are any, and their end
  HostArray<LocalIndex> rows;
  HostArray<std::uint16_t> near;
  HostArray<LocalIndex> far;
  Offset value_count = 0;
};

// What the scalar type decides.
struct GangLimits {
  int batch_depth;
  LocalIndex piece_rows;
};

GangPlan plan_gangs(const Pattern& triangle, const StagedRows& order, GangLimits limits,
                    const LentThreads& threads);

}  // namespace echelon::gpu
