#pragma once

#include <memory>

#include "solvers/backend/device.hpp"
#include "solvers/cpu/simd_target.hpp"

namespace echelon {

// The back end that computes on the calling thread's team, in host memory. The target must be
// available.
std::unique_ptr<Device> make_cpu_device(const Communicator& comm, SimdTarget target);

}  // namespace echelon
