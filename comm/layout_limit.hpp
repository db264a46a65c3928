#pragma once

#include "base/error.hpp"
#include "comm/index.hpp"

namespace echelon {

// Leaves half of LocalIndex for the columns that a rank borrows from others.
constexpr GlobalIndex most_local_indices = GlobalIndex{1} << 30U;

// For a length that gives some rank more than that.
Error too_few_ranks(GlobalIndex length);

}  // namespace echelon
