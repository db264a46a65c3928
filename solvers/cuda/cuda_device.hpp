#pragma once

#include "solvers/backend/cuda_plugin.hpp"

namespace echelon::gpu {

// On the current card. Collective.
std::unique_ptr<Device> make_cuda_device(const Communicator& comm, const GpuClaim& claim,
                                         const CudaOptions& options, Log& log);

// The device must be one of those.
double seconds_on_card(Device& device, const std::function<void()>& enqueue);

}  // namespace echelon::gpu
