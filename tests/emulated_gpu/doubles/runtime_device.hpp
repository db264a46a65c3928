#pragma once

#include <driver_types.h>

#include <cstdint>
#include <string_view>

namespace echelon::emulated {

// Keeps the status for cudaGetLastError, and returns it.
cudaError_t note_error(cudaError_t status);
// Once a kernel has faulted, the error that every call returns from then on.
cudaError_t sticky_status();
// For calls that need a device: an error without a usable one, and a fault if none was chosen.
cudaError_t context_status(std::string_view call);
// The same on ranks that share the current device or have slices of one, and only on those.
std::int32_t current_bus();

}  // namespace echelon::emulated
