#pragma once

#include <cstdint>
#include <optional>

#include "base/threads.hpp"

namespace echelon {

enum class CudaKernels { native, cusparse };
enum class Collectives { automatic, nccl, mpi };

// The program's threads, which the plugin cannot reach by name.
struct LentThreads {
  int (*count)() = thread_count;
  void (*run)(int, const std::function<void(int)>&) = run_parts;
};

struct CudaOptions {
  CudaKernels kernels = CudaKernels::native;
  Collectives collectives = Collectives::automatic;
  bool graphs = true;
  // Seconds that the host waits for the GPU or for other ranks, before it ends the job.
  std::int64_t timeout = 600;
  // For the benchmark: cuSPARSE multiplies one column in its sliced ELL format, not in CSR.
  bool sliced_ell = false;
  // Without it, a guest takes the current card, and other ranks share out those of their node.
  std::optional<int> card;
  LentThreads threads;
};

}  // namespace echelon
