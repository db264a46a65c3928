#pragma once

#include "engine/placement/placement.hpp"

namespace echelon {

struct Reordered {
  std::optional<Renumbering> renumbering;  // from the input's order
  std::optional<Strategy> strategy;        // for a solve
  bool in_blocks = false;                  // so each rank must keep the rows that it has
};

// Renumbers the system's and the preconditioner's matrices as the placement's distribution and
// `auto` want, and gives the placement its guidance. Collective.
template <class T>
Reordered reorder(const EngineContext& context, const Workload& workload,
                  PlacedMatrices<T>& matrices, Placement& placement);

}  // namespace echelon
