#include "solvers/open_device.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/threads.hpp"
#include "solvers/backend/self_test/self_test.hpp"
#include "solvers/cpu/cpu_device.hpp"

namespace echelon {
namespace {

// Assumptions, since nothing has been timed on a card. A core passes over entries at this rate. A
// GPU takes no time over them, but needs a context first, and two launches for each pass.
constexpr double core_entries_per_second = 1e9;
constexpr double context_seconds = 0.3;
constexpr double launch_seconds = 5e-6;
// So this is the least work of each CPU thread, in entries, that a GPU must save to be worth it.
constexpr double least_work_for_a_gpu = context_seconds * core_entries_per_second;

// Collective.
bool gains_from_gpus(const Communicator& comm, const std::vector<MatrixPasses>& job) {
  constexpr double launches_in_entries = 2 * launch_seconds * core_entries_per_second;
  const double threads = comm.sum(thread_count());
  double saved = 0;
  for (const auto& [entries, passes] : job) {
    saved += passes * (entries / threads - launches_in_entries);
  }
  return saved >= least_work_for_a_gpu;
}

std::unique_ptr<Device> open_cpu(const Communicator& comm) {
  SimdTarget target = SimdTarget::scalar;
  comm.agree([&] {
    const char* cap = std::getenv("ECHELON_SIMD");
    target = choose_simd_target(cap == nullptr ? "" : cap);
  });
  return make_cpu_device(comm, target);
}

// Null if `backend: auto` finds no sound GPU for some rank, or no use for them. Once all have one,
// a failure is an error.
std::unique_ptr<Device> open_gpu(const Communicator& comm, const BackendOptions& options, Log& log,
                                 const JobForecast& forecast) {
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
    // No card has a context yet.
    const bool too_small = optional && forecast && !gains_from_gpus(comm, forecast());
    comm.agree([&] {
      if (optional && claim.shared) throw machine_error("there are more ranks than GPUs");
      if (too_small) {
        throw machine_error("the job is too small to gain from a GPU (`backend: cuda` takes one)");
      }
      try {
        plugin->start(claim.card);
        test_card(*plugin, claim.card, options.cuda);
      } catch (const Error& error) {
        if (comm.size() == 1) throw;
        throw error.at(fmt::format("rank {}", comm.rank()));
      }
    });
  } catch (const Error& error) {
    if (!optional || !error.shared() || error.code() == ExitCode::stopped) throw;
    if (plugin_was_chosen && !loaded) throw;
    log.note(fmt::format("using the CPU: {}", first_line(error)));
    return nullptr;
  }
  if (claim.shared) log.warn("ranks share a GPU, which is slow: start one rank for each GPU");
  return plugin->open(comm, claim, options.cuda, log);
}

}  // namespace

std::unique_ptr<Device> open_device(const Communicator& comm, const BackendOptions& options,
                                    Log& log, const JobForecast& forecast) {
  if (options.backend != Backend::cpu) {
    if (auto device = open_gpu(comm, options, log, forecast)) return device;
  }
  return open_cpu(comm);
}

void test_card(const CudaPlugin& plugin, const GpuCard& card, const CudaOptions& options) {
  const Communicator alone(Communicator::Serial{});
  self_test(plugin, card, options, *make_cpu_device(alone, SimdTarget::scalar));
}

}  // namespace echelon
