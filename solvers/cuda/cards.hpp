#pragma once

#include "solvers/backend/cuda_plugin.hpp"

// Finding, sharing out and starting GPUs. CudaPlugin says what each of these does.
namespace echelon::gpu {

int driver_version();
std::vector<GpuCard> visible_cards();
int current_card();
GpuClaim claim_card(const Communicator& comm, std::optional<int> chosen);
void start_card(const GpuCard& card);

}  // namespace echelon::gpu
