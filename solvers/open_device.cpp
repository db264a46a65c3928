#include "solvers/open_device.hpp"

#include <cstdlib>

#include "solvers/backend/cuda_plugin.hpp"
#include "solvers/cpu/cpu_device.hpp"

namespace echelon {
namespace {

std::unique_ptr<Device> open_cpu(const Communicator& comm) {
  SimdTarget target = SimdTarget::scalar;
  comm.agree([&] {
    const char* cap = std::getenv("ECHELON_SIMD");
    target = choose_simd_target(cap == nullptr ? "" : cap);
  });
  return make_cpu_device(comm, target);
}

// Null if `backend: auto` finds no GPU for some rank. Once all have one, a failure is an error.
std::unique_ptr<Device> open_gpu(const Communicator& comm, const BackendOptions& options,
                                 Log& log) {
  const bool optional = options.backend == Backend::automatic;
  const bool plugin_was_chosen = comm.any(cuda_plugin_library().is_chosen());
  const CudaPlugin* plugin = nullptr;
  bool loaded = false;
  GpuClaim claim;
  try {
    comm.agree([&] { plugin = &load_cuda_plugin(); });
    loaded = true;
    std::optional<int> card = options.cuda.card;
    comm.agree([&] {
      if (!card && comm.role() == Role::guest) card = plugin->current_card();
    });
    claim = plugin->claim(comm, card);
    comm.agree([&] {
      if (optional && claim.shared) throw machine_error("there are more ranks than GPUs");
      plugin->start(claim.card);
    });
  } catch (const Error& error) {
    if (!optional || !error.shared() || (plugin_was_chosen && !loaded)) throw;
    log.note(fmt::format("using the CPU: {}", first_line(error)));
    return nullptr;
  }
  if (claim.shared) log.warn("ranks share a GPU, which is slow: start one rank for each GPU");
  return plugin->open(comm, claim, options.cuda, log);
}

}  // namespace

std::unique_ptr<Device> open_device(const Communicator& comm, const BackendOptions& options,
                                    Log& log) {
  if (options.backend != Backend::cpu) {
    if (auto device = open_gpu(comm, options, log)) return device;
  }
  return open_cpu(comm);
}

}  // namespace echelon
