#include "solvers/backend/self_test/self_test.hpp"

#include <map>
#include <mutex>

#include "base/threads.hpp"
#include "solvers/backend/self_test/trials.hpp"

namespace echelon {
namespace {

bool gives_same_bits(const KernelTrial& trial, Device& card, Device& cpu) {
  TrialBench expected(cpu);
  trial.run(expected);
  TrialBench found(card);
  trial.run(found);
  return found.has_results_of(expected);
}

// The first mismatch, if there is one. A fault is thrown.
std::optional<Error> compare_with_cpu(const CudaPlugin& plugin, const GpuCard& card,
                                      const CudaOptions& options, Device& cpu) {
  const ThreadScope one_thread({});
  // Alone, the device throws its faults, and does not end the job.
  const Communicator alone(Communicator::Serial{});
  Log silent;
  const std::unique_ptr<Device> device =
      plugin.open(alone, {card}, {.timeout = options.timeout}, silent);
  for (const KernelTrial& trial : kernel_trials()) {
    if (options.kernels == CudaKernels::cusparse && trial.cusparse_replaces_them) continue;
    const auto located = [&](const Error& error) {
      return error.at(fmt::format("GPU {} ({}) failed the self-test of its {} ({})", card.ordinal,
                                  card.name, trial.kernels, trial.scalar));
    };
    try {
      if (gives_same_bits(trial, *device, cpu)) continue;
    } catch (const Error& error) {
      throw located(error);
    }
    return located(machine_error(
        "the result differs from the CPU's\n"
        "  use `backend: cpu`; if other cards do the same, please report it with the output of "
        "`echelon doctor`"));
  }
  return std::nullopt;
}

}  // namespace

// A fault is not remembered: a want of memory may pass, and CUDA keeps the others itself.
void self_test(const CudaPlugin& plugin, const GpuCard& card, const CudaOptions& options,
               Device& cpu) {
  static std::mutex mutex;
  static std::map<std::pair<decltype(card.uuid), CudaKernels>, std::optional<Error>> outcomes;
  const std::lock_guard lock(mutex);
  auto known = outcomes.find({card.uuid, options.kernels});
  if (known == outcomes.end()) {
    known =
        outcomes
            .insert({{card.uuid, options.kernels}, compare_with_cpu(plugin, card, options, cpu)})
            .first;
  }
  if (const std::optional<Error>& mismatch = known->second) throw Error(*mismatch);
}

}  // namespace echelon
