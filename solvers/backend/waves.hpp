#pragma once

#include <vector>

#include "solvers/backend/kernels.hpp"

namespace echelon {

// A rank's rows of a triangle, dealt to its threads. A stage is a run of waves, and the parts of a
// wave do not depend on each other. Colours and coloured blocks have such parts, and the natural
// order of a mesh has none.
struct Waves {
  int parts = 1;
  std::vector<LocalIndex> borders{0};  // positions in the order's rows: by wave, and then by part
  std::vector<int> stage_starts{0};    // waves

  int count() const { return stage_starts.back(); }
  std::span<const LocalIndex> rows_of(const StagedRows& order, int wave, int part) const {
    const LocalIndex* const border = &borders[Offset{wave} * parts + part];
    return {order.rows.data() + border[0], order.rows.data() + border[1]};
  }
  // 1 if all its rows are the first part's.
  int parts_of(int wave) const {
    return borders[Offset{wave} * parts + 1] == borders[Offset{wave + 1} * parts] ? 1 : parts;
  }
};

Waves find_waves(const Pattern& triangle, const StagedRows& order);

}  // namespace echelon
