// The CUDA runtime's allocations and copies.

#include <cuda_runtime_api.h>

#include <cstring>
#include <map>
#include <vector>

#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/device/memory.hpp"
#include "tests/emulated_gpu/device/streams.hpp"
#include "tests/emulated_gpu/doubles/runtime_device.hpp"

using namespace echelon::emulated;

namespace {

using Bytes = std::vector<std::byte>;

// How often the device has written to each pinned allocation.
std::map<std::uint64_t, std::int64_t> downloads;

Bytes bytes_at(const void* address, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(address);
  return {first, first + bytes};
}

void require_still_pinned(const void* address, std::size_t bytes, std::uint64_t allocation) {
  require(pinned_allocation(address, bytes) == allocation, "cudaMemcpyAsync",
          "pinned memory was freed before the copy ran");
}

void write_device(void* to, const void* from, std::size_t bytes) {
  check_access(to, bytes, Access::write);
  std::memcpy(to, from, bytes);
}

void note_pageable_copy() {
  forbid_capture("cudaMemcpyAsync with pageable memory");
  ++counters().host_waits;
}

void upload(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  constexpr const char* name = "cudaMemcpyAsync to the device";
  const std::uint64_t pinned = pinned_allocation(from, bytes);
  if (pinned == 0) {
    note_pageable_copy();
    enqueue(stream, name, [to, staged = bytes_at(from, bytes)] {
      write_device(to, staged.data(), staged.size());
    });
    return;
  }
  enqueue(stream, name,
          [=, downloads_before = downloads[pinned],
           before = is_capturing(stream) ? Bytes() : bytes_at(from, bytes)] {
            require_still_pinned(from, bytes, pinned);
            require(before.empty() || downloads[pinned] != downloads_before ||
                        std::memcmp(before.data(), from, bytes) == 0,
                    name, "the host changed pinned memory before the copy ran");
            write_device(to, from, bytes);
          });
}

// Even into pageable memory, which may block but need not, the data arrives late.
void download(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  const std::uint64_t pinned = pinned_allocation(to, bytes);
  if (pinned == 0) note_pageable_copy();
  enqueue(stream, "cudaMemcpyAsync to the host", [=] {
    require_still_pinned(to, bytes, pinned);
    ++downloads[pinned];
    check_access(from, bytes, Access::read);
    std::memcpy(to, from, bytes);
  });
}

void copy_on_device(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  const std::ptrdiff_t distance = static_cast<std::byte*>(to) - static_cast<const std::byte*>(from);
  require(static_cast<std::size_t>(std::abs(distance)) >= bytes, "cudaMemcpyAsync",
          "the source and the destination overlap");
  enqueue(stream, "cudaMemcpyAsync within the device", [=] {
    check_access(from, bytes, Access::read);
    write_device(to, from, bytes);
  });
}

cudaError_t allocate_with(void* (*allocate)(std::size_t), void** memory, std::size_t bytes,
                          std::string_view call) {
  forbid_capture(call);
  if (const cudaError_t status = context_status(call); status != cudaSuccess) return status;
  ++counters().host_waits;
  *memory = bytes == 0 ? nullptr : allocate(bytes);
  return bytes == 0 || *memory != nullptr ? cudaSuccess : note_error(cudaErrorMemoryAllocation);
}

}  // namespace

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return allocate_with(allocate_device, memory, bytes, __func__);
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  return allocate_with(allocate_pinned, memory, bytes, __func__);
}

cudaError_t cudaFree(void* memory) {
  forbid_capture(__func__);
  if (memory == nullptr) return context_status(__func__);
  require(!communication_is_pending(), __func__,
          "it may block behind NCCL work that is pending: wait for that first, with a deadline");
  wait_for(everything());
  free_device(memory);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) {
  forbid_capture(__func__);
  ++counters().host_waits;
  if (memory != nullptr) free_pinned(memory);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = free_device_bytes();
  *total = total_device_bytes();
  return context_status(__func__);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  *attributes = {};
  attributes->type = is_device_address(address) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  const bool to_device = is_device_address(to);
  const bool from_device = is_device_address(from);
  if (to_device) require_device_range(__func__, "the destination", to, bytes);
  if (from_device) require_device_range(__func__, "the source", from, bytes);
  const auto is = [&](cudaMemcpyKind which) { return kind == which || kind == cudaMemcpyDefault; };
  if (to_device && from_device && is(cudaMemcpyDeviceToDevice)) {
    copy_on_device(to, from, bytes, stream);
  } else if (to_device && !from_device && is(cudaMemcpyHostToDevice)) {
    upload(to, from, bytes, stream);
  } else if (!to_device && from_device && is(cudaMemcpyDeviceToHost)) {
    download(to, from, bytes, stream);
  } else {
    fault("cudaMemcpyAsync: the direction does not fit the pointers");
  }
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  require_device_range(__func__, "the range", memory, bytes);
  enqueue(stream, __func__, [=] {
    check_access(memory, bytes, Access::write);
    std::memset(memory, value, bytes);
  });
  return cudaSuccess;
}
