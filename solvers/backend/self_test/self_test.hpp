#pragma once

#include "solvers/backend/cuda_plugin.hpp"

namespace echelon {

// Throws, and names the kernel, unless every kind that the options leave to Echelon gives the bits
// of the CPU's back end on this card, which must have been started. A process compares a card once.
// It does not communicate.
void self_test(const CudaPlugin& plugin, const GpuCard& card, const CudaOptions& options,
               Device& cpu);

}  // namespace echelon
