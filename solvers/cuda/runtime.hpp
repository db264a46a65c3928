#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

// Checked calls and owned handles of the CUDA runtime.
namespace echelon::gpu {

// Such as "out of memory (CUDA error 2)".
std::string describe(cudaError_t status);
// Throws a machine error that names the call, unless it succeeded.
void check(cudaError_t status, const char* call);
// After a status that has been dealt with, which the next launch would report as its own.
void forget_last_error();
// Asks until the answer is not cudaErrorNotReady, which it returns if the time runs out. CUDA's own
// waits have no deadline.
cudaError_t poll(std::chrono::seconds limit, const std::function<cudaError_t()>& query);

template <auto destroy>
struct Destroy {
  template <class Handle>
  void operator()(Handle* handle) const {
    destroy(handle);
  }
};

using Stream = std::unique_ptr<CUstream_st, Destroy<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Destroy<cudaEventDestroy>>;
using PinnedMemory = std::unique_ptr<void, Destroy<cudaFreeHost>>;
using DeviceMemory = std::unique_ptr<void, Destroy<cudaFree>>;

enum class Urgency { normal, high };

// Not ordered with the default stream, which Echelon never uses.
Stream make_stream(Urgency urgency);
Event make_event(unsigned flags = cudaEventDisableTiming);
PinnedMemory allocate_pinned(std::size_t bytes);
DeviceMemory allocate_on_device(std::size_t bytes);

void copy_async(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                cudaStream_t stream);
// Work given to `later` from now on waits for the work that `earlier` has now.
void order_streams(cudaStream_t earlier, cudaStream_t later, const Event& through);

// Names a stretch of the host's time in Nsight Systems.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name);
  ~ProfilerRange();
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
};

}  // namespace echelon::gpu
