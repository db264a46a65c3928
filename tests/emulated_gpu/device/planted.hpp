#pragma once

#include "tests/emulated_gpu/device/kernel_api.hpp"
#include "tests/emulated_gpu/device/queues.hpp"

// Numbers the kernels in the order of their first launch, and spoils the one that a test chooses.
namespace echelon::emulated {

Poll run_as_planted(const Kernel& kernel);
// Whether that one has been made to fault. No kernel runs after it.
bool has_faulted();

}  // namespace echelon::emulated
