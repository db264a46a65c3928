#pragma once

#include <functional>
#include <memory>

#include "base/log.hpp"
#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

struct LevelSize;

template <class T>
struct PreconditionerTask {
  Device& device;
  const HostMatrix<T>& matrix;
  // The product with the matrix, which outlives the preconditioner. It is made on first use, so
  // that it need not be in memory during a factorisation.
  std::function<Operator<T>&()> product;
  const PreconditionerOptions& options;
  int columns;
  Log& log;
  std::vector<LevelSize>* levels = nullptr;  // where multigrid describes its hierarchy
};

}  // namespace echelon
