#pragma once

#include <cstdint>
#include <optional>

namespace echelon {

enum class CudaKernels { native, cusparse };
enum class Collectives { automatic, nccl, mpi };

struct CudaOptions {
  CudaKernels kernels = CudaKernels::native;
  Collectives collectives = Collectives::automatic;
  bool graphs = true;
  // Seconds that the host waits for work that needs other ranks, before it ends the job.
  std::int64_t timeout = 600;
  // For the benchmark: cuSPARSE multiplies one column in its sliced ELL format, not in CSR.
  bool sliced_ell = false;
  // Without it, a guest takes the current card, and other ranks share out those of their node.
  std::optional<int> card;
};

}  // namespace echelon
