#pragma once

#include "solvers/backend/staging.hpp"
#include "solvers/cuda/queue.hpp"

namespace echelon::gpu {

// Takes a snapshot in device memory, which a stream of its own then copies to pinned memory. Where
// the card has no room for that, the main stream makes the copy. The host waits in neither case.
std::unique_ptr<Staging> make_pinned_staging(const Queue& queue, int ordinal, std::size_t bytes);
std::unique_ptr<Staging> make_small_pinned_staging(const Queue& queue, std::size_t bytes);

}  // namespace echelon::gpu
