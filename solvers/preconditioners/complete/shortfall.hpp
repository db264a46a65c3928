#pragma once

#include <optional>
#include <string>

#include "solvers/direct/plan.hpp"

namespace echelon {

// If the factorisation would not fit in the memory that is free now: what it needs, and on a second
// line the job that would hold it. Collective.
std::optional<std::string> memory_shortfall(const Communicator& comm, const DirectPlan& plan,
                                            std::size_t entry_bytes);

}  // namespace echelon
