#include <cuda_runtime_api.h>

#include "solvers/backend/plugin_entry.hpp"
#include "solvers/cuda/cards.hpp"
#include "solvers/cuda/cuda_device.hpp"
#include "solvers/cuda/runtime.hpp"

namespace echelon::gpu {
namespace {

class Plugin final : public CudaPlugin {
 public:
  int runtime_version() const override { return CUDART_VERSION; }
  int driver_version() const override { return gpu::driver_version(); }
  std::vector<GpuCard> cards() const override { return visible_cards(); }
  GpuClaim claim(const Communicator& comm, std::optional<int> chosen) const override {
    return claim_card(comm, chosen);
  }
  void start(const GpuCard& card) const override { start_card(card); }
  std::unique_ptr<Device> open(const Communicator& comm, const GpuClaim& claim,
                               const CudaOptions& options, Log& log) const override {
    return make_cuda_device(comm, claim, options, log);
  }
  double seconds_on_card(Device& device, const std::function<void()>& enqueue) const override {
    return gpu::seconds_on_card(device, enqueue);
  }

  int current_card() const override { return gpu::current_card(); }
  void select_card(int ordinal) const override { check(cudaSetDevice(ordinal), "cudaSetDevice"); }
  MemoryKind kind_of(const void* address) const override {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, address), "cudaPointerGetAttributes");
    if (attributes.type == cudaMemoryTypeUnregistered) return MemoryKind::host;
    return attributes.type == cudaMemoryTypeDevice ? MemoryKind::device : MemoryKind::both;
  }
  void copy(void* to, const void* from, std::size_t bytes, void* stream,
            std::int64_t timeout) const override {
    auto* const callers = static_cast<cudaStream_t>(stream);
    const auto wait = [callers, timeout] {
      check(poll(std::chrono::seconds(timeout), [callers] { return cudaStreamQuery(callers); }),
            "the wait for the caller's stream, which `cuda.timeout` bounds,");
    };
    wait();  // a copy with pageable memory would do so with no deadline
    copy_async(to, from, bytes, cudaMemcpyDefault, callers);
    wait();
  }
};

}  // namespace
}  // namespace echelon::gpu

const echelon::CudaPlugin* echelon_cuda_plugin(const char* signature) {
  static const echelon::gpu::Plugin plugin;
  return echelon::seam_signature() == signature ? &plugin : nullptr;
}
