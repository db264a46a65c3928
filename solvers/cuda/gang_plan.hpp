#pragma once

#include <utility>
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

  // Calls visit(entry, position, k) for all of a gang but its padding. k is the triangle's entry.
  template <class Visit>
  void for_each_entry(const Pattern& triangle, const Gang& gang, Visit visit) const {
    for (LocalIndex member = 0; member < gang.rows; ++member) {
      const LocalIndex position = gang.first_position + member;
      LocalIndex entry = member;
      towards_diagonal(triangle, side, rows[position], [&](Offset k) {
        visit(std::exchange(entry, entry + gang.rows), position, k);
      });
    }
  }
};

// What the scalar type decides.
struct GangLimits {
  int batch_depth;
  LocalIndex piece_rows;
};

GangPlan plan_gangs(const Pattern& triangle, const StagedRows& order, GangLimits limits,
                    const LentThreads& threads);

}  // namespace echelon::gpu
