#pragma once

#include <limits>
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
  // These are empty without a matching: where each row goes before the analysis, and the columns'
  // powers of two under which each matched entry is the largest of its row.
  std::vector<LocalIndex> matched_row;
  std::vector<int> column_exponents;
  Analysis analysis;

  bool is_matched() const { return !matched_row.empty(); }
  LocalIndex position_of_row(GlobalIndex row) const {
    return analysis.position[is_matched() ? matched_row[row] : row];
  }
  // Predicted, with no pivot delayed.
  std::int64_t nonzeros() const;
  double flops() const;
  // From the figures of one triangle.
  std::int64_t nonzeros_with(std::int64_t entries) const;
  double flops_with(double multiplications) const;
};

// It returns `earlier`, the plan of a matrix with this pattern, if that suits these values too.
// Null if a new plan would plainly take more than `most_flops`, as samples judge. They come before
// the test of symmetry where the matrix `looks_symmetric`. Collective.
template <class T>
std::shared_ptr<const DirectPlan> plan_direct(
    const Communicator& comm, const HostMatrix<T>& matrix, Log& log,
    std::shared_ptr<const DirectPlan> earlier = nullptr,
    double most_flops = std::numeric_limits<double>::infinity(), bool looks_symmetric = false);

// A plan with a matching, whose scales are the same in any units, for a matrix that is not
// symmetric. Null if it is too large to gather. Collective.
template <class T>
std::shared_ptr<const DirectPlan> plan_with_matching(const Communicator& comm,
                                                     const HostMatrix<T>& matrix, double most_flops,
                                                     Log& log);

// The most that each rank of such a job would hold for the factorisation, with entries of this
// size, beside the matrix. Not collective.
std::vector<std::int64_t> direct_peak_bytes(const DirectPlan& plan, int ranks,
                                            std::size_t entry_bytes, int threads = 1);

}  // namespace echelon
