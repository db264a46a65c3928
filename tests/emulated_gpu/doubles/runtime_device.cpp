// The CUDA runtime's devices, errors and launches.

#include "tests/emulated_gpu/doubles/runtime_device.hpp"

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstring>
#include <limits>

#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/device/memory.hpp"
#include "tests/emulated_gpu/device/planted.hpp"
#include "tests/emulated_gpu/device/scheduler.hpp"
#include "tests/emulated_gpu/device/streams.hpp"

using namespace echelon::emulated;

namespace {

cudaError_t last_error = cudaSuccess;
thread_local int current_device = -1;

cudaError_t driver_status() {
  if (failure() == Failure::no_driver || failure() == Failure::old_driver) {
    return cudaErrorInsufficientDriver;
  }
  return failure() == Failure::no_device ? cudaErrorNoDevice : cudaSuccess;
}

// 0 gives each rank a device of its own, which is its device 0, as Slurm's --gpus-per-task does.
int shared_devices() { return static_cast<int>(setting("DEVICES", 0)); }
int device_count() { return std::max(1, shared_devices()); }
std::int32_t identity_of(int device) { return shared_devices() == 0 ? world_rank() : device; }
std::int32_t bus_of(int device) { return setting("MIG", 0) != 0 ? 0 : identity_of(device); }

cudaError_t status_of(int device) {
  if (driver_status() != cudaSuccess) return driver_status();
  return device >= 0 && device < device_count() ? cudaSuccess : note_error(cudaErrorInvalidDevice);
}

int compute_major() { return failure() == Failure::no_code ? 7 : 9; }

cudaError_t code_status() {
  return failure() == Failure::no_code ? note_error(cudaErrorNoKernelImageForDevice) : cudaSuccess;
}

}  // namespace

namespace echelon::emulated {

cudaError_t note_error(cudaError_t status) { return last_error = status; }

cudaError_t sticky_status() { return has_faulted() ? cudaErrorIllegalAddress : cudaSuccess; }

cudaError_t context_status(std::string_view call) {
  if (driver_status() != cudaSuccess) return driver_status();
  require(current_device >= 0, call, "this thread has not called cudaSetDevice");
  return sticky_status();
}

std::int32_t current_bus() { return bus_of(current_device); }

std::string name_kernel(std::string_view signature) {
  const std::size_t first = signature.find('{') + 1;
  return fmt::format("kernel({})", signature.substr(first, signature.rfind('}') - first));
}

void launch(Kernel kernel, cudaStream_t stream) {
  if (context_status(kernel.name) != cudaSuccess || code_status() != cudaSuccess) return;
  if (kernel.blocks == 0 || kernel.blocks > std::numeric_limits<std::int32_t>::max() ||
      kernel.threads == 0 || kernel.threads > max_threads_per_block || kernel.threads % 32 != 0) {
    fault("invalid launch of {} blocks of {} threads: {}", kernel.blocks, kernel.threads,
          kernel.name);
  }
  const char* name = kernel.name;
  enqueue(stream, Work{name, [kernel = std::move(kernel)] { return run_as_planted(kernel); }});
}

}  // namespace echelon::emulated

cudaError_t cudaDriverGetVersion(int* version) {
  *version = failure() == Failure::old_driver ? 11040 : CUDART_VERSION;
  if (failure() == Failure::no_driver) *version = 0;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

// On failure the count stays unwritten.
cudaError_t cudaGetDeviceCount(int* count) {
  if (driver_status() == cudaSuccess) *count = device_count();
  return driver_status();
}

cudaError_t cudaSetDevice(int device) {
  const cudaError_t status = status_of(device);
  if (status != cudaSuccess) return status;
  current_device = device;
  return sticky_status();
}

cudaError_t cudaGetDevice(int* device) {
  *device = std::max(current_device, 0);
  return driver_status();
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (status_of(device) != cudaSuccess) return status_of(device);
  *properties = {};
  std::snprintf(properties->name, sizeof(properties->name), "emulated");
  const std::int32_t identity = identity_of(device) + 1;
  std::memcpy(properties->uuid.bytes + 12, &identity, sizeof(identity));
  properties->major = compute_major();
  properties->totalGlobalMem = total_device_bytes();
  properties->sharedMemPerBlock = shared_bytes_per_block;
  properties->maxThreadsPerBlock = max_threads_per_block;
  properties->multiProcessorCount = 4;
  properties->warpSize = 32;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  if (status_of(device) != cudaSuccess) return status_of(device);
  std::snprintf(text, length, "0000:%02x:00.0", bus_of(device));
  return cudaSuccess;
}

// A missing driver is never cleared, nor is a kernel's fault.
cudaError_t cudaGetLastError() {
  if (has_faulted()) return sticky_status();
  return driver_status() != cudaSuccess ? driver_status() : std::exchange(last_error, cudaSuccess);
}

const char* cudaGetErrorString(cudaError_t status) {
  switch (status) {
    case cudaSuccess:
      return "no error";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInsufficientDriver:
      return "the driver is missing or older than the runtime";
    case cudaErrorNoDevice:
      return "there is no device";
    case cudaErrorInvalidDevice:
      return "there is no such device";
    case cudaErrorNoKernelImageForDevice:
      return "no kernel was compiled for this device";
    case cudaErrorIllegalAddress:
      return "an illegal memory access was encountered";
    default:
      return "an error that is not emulated";
  }
}
