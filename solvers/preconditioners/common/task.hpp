#pragma once

#include <functional>
#include <memory>

#include "base/log.hpp"
#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/ordering/coloured_blocks.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

struct DirectPlan;
struct FactorFacts;
struct LevelSize;

// What a direct factorisation can use beyond its matrix. All of it may be empty.
template <class T>
struct FactorHints {
  std::shared_ptr<const DirectPlan> plan;  // that suits the matrix
  bool plan_is_fresh = false;              // it was made from these very values
  int null_vectors = 0;                    // that are known
  std::function<void(View<T>)> remove_null_part;
  std::function<void(double)> progress;
};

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
  bool expects_updates = false;              // the analysis is worth its memory
  // A row's number as the user knows it, for messages. Collective.
  std::function<GlobalIndex(GlobalIndex)> original_row = std::identity();
  FactorHints<T> hints;
  // The system's product, which it may not keep. Empty if the matrix is another.
  std::function<const MatrixOperator<T>&()> system_product;
  const ColouredBlocks* blocks = nullptr;  // that the matrix has been renumbered into

  std::span<const GlobalIndex> block_starts() const {
    return blocks != nullptr ? blocks->block_starts : std::span<const GlobalIndex>();
  }
};

// It keeps no reference to its task's matrix.
template <class T>
class Preconditioner : public Operator<T> {
 public:
  // Takes new values in the pattern of the set-up, under the same options. The product already has
  // them. False if it cannot or should not reuse its analysis; after that or an exception it is
  // spoilt, and the caller makes a new one. The answer is the same on all ranks. Collective.
  virtual bool update(const PreconditionerTask<T>& /*task*/) { return false; }
  // Whether earlier matrices shaped it, so that a fresh set-up would give another map.
  virtual bool has_history() const { return false; }
  // Whether it approximates the inverse of -A, in order to be positive definite.
  virtual bool is_negated() const { return false; }
  // Null unless it is a direct factor.
  virtual const FactorFacts* factor_facts() const { return nullptr; }
};

}  // namespace echelon
