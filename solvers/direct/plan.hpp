#pragma once

#include <memory>

#include "base/log.hpp"
#include "solvers/backend/local_factor.hpp"
#include "solvers/direct/analysis/analysis.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// What a direct factorisation settles before any arithmetic. It suits any layout of the matrix, and
// is the same on every rank.
struct DirectPlan {
  FactorSymmetry symmetry = FactorSymmetry::general;
  bool complex = false;
  // These are empty without a matching: where each row goes before the analysis, and the powers of
  // two that bring the matched entries near 1.
  std::vector<LocalIndex> matched_row;
  std::vector<int> row_exponents;
  std::vector<int> column_exponents;
  Analysis analysis;

  // Predicted, with no pivot delayed.
  std::int64_t nonzeros() const;
  double flops() const;
};

// Collective.
template <class T>
std::shared_ptr<const DirectPlan> plan_direct(const Communicator& comm, const HostMatrix<T>& matrix,
                                              Log& log);

// The most that each rank of such a job would hold for the factorisation, with entries of this
// size, beside the matrix. Not collective.
std::vector<std::int64_t> direct_peak_bytes(const DirectPlan& plan, int ranks,
                                            std::size_t entry_bytes);

}  // namespace echelon
