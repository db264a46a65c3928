#pragma once

#include "solvers/backend/cuda_options.hpp"

namespace echelon {

enum class Backend { automatic, cpu, cuda };

struct BackendOptions {
  Backend backend = Backend::automatic;
  CudaOptions cuda;
};

}  // namespace echelon
