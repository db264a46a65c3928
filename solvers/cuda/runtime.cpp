#include "solvers/cuda/runtime.hpp"

#include <nvtx3/nvToolsExt.h>

#include <thread>

#include "base/error.hpp"

namespace echelon::gpu {
namespace {

double mebibytes(std::size_t bytes) { return static_cast<double>(bytes) / (1U << 20U); }

}  // namespace

void forget_last_error() { static_cast<void>(cudaGetLastError()); }

std::string describe(cudaError_t status) {
  return fmt::format("{} (CUDA error {})", cudaGetErrorString(status), static_cast<int>(status));
}

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  forget_last_error();
  throw machine_error("{} failed: {}\n  check the GPU with nvidia-smi, or use `backend: cpu`", call,
                      describe(status));
}

cudaError_t poll(std::chrono::seconds limit, const std::function<cudaError_t()>& query) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (true) {
    const cudaError_t status = query();
    if (status != cudaErrorNotReady) return status;
    forget_last_error();
    if (std::chrono::steady_clock::now() > deadline) return status;
    std::this_thread::yield();
  }
}

Stream make_stream(Urgency urgency) {
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                     urgency == Urgency::high ? greatest : least),
        "cudaStreamCreateWithPriority");
  return Stream(stream);
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags");
  return Event(event);
}

PinnedMemory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocHost(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    forget_last_error();
    throw machine_error(
        "out of pinned host memory: {:.1f} MiB more are needed\n"
        "  use more nodes, or ask for more memory for each rank",
        mebibytes(bytes));
  }
  check(status, "cudaMallocHost");
  return PinnedMemory(memory);
}

DeviceMemory allocate_on_device(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    forget_last_error();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    throw machine_error(
        "out of GPU memory: {:.1f} MiB more are needed, and {:.1f} of {:.1f} MiB are free\n"
        "  use more GPUs, `precision: single` or `backend: cpu`",
        mebibytes(bytes), mebibytes(free), mebibytes(total));
  }
  check(status, "cudaMalloc");
  return DeviceMemory(memory);
}

void copy_async(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, kind, stream), "cudaMemcpyAsync");
}

void order_streams(cudaStream_t earlier, cudaStream_t later, const Event& through) {
  check(cudaEventRecord(through.get(), earlier), "cudaEventRecord");
  check(cudaStreamWaitEvent(later, through.get(), 0), "cudaStreamWaitEvent");
}

ProfilerRange::ProfilerRange(const char* name) { nvtxRangePushA(name); }
ProfilerRange::~ProfilerRange() { nvtxRangePop(); }

}  // namespace echelon::gpu
