#pragma once

#include "solvers/direct/analysis/analysis.hpp"

namespace echelon {

// The whole pattern on rank 0, and an empty one on the others. Collective.
Pattern gather_pattern(const Communicator& comm, const DistributedPattern& pattern);

}  // namespace echelon
