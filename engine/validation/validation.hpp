#pragma once

#include <optional>
#include <string>

#include "engine/settings/computation.hpp"
#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

// An independent check of a result, with Eigen. It works from the rows as they were read, and uses
// none of the solver's kernels, halo plans, transposes or triangles.
namespace echelon {

// How far the result is from Eigen's own answer.
struct DirectComparison {
  std::string method;
  std::optional<double> difference;  // over the largest entry; absent if Eigen finds no answer
  double uncertainty = 0;            // of that answer, in the same measure
};

// With several columns, each number is the worst column's.
struct Validation {
  bool passed = true;
  std::string message;  // why it failed, and what to try
  std::string warning;
  double backward_error = 0;                // |b - Ax| / (|A| |x| + |b|), in the infinity norm
  std::optional<double> tolerance;          // on the backward error, where that decides
  std::optional<double> worst_row_ratio;    // the largest error of a row over its rounding bound
  std::optional<double> relative_residual;  // for solve: |b - Ax| / |b|, in the 2-norm
  std::optional<double> weighted_residual;  // the same, with rows divided by their largest entries
  std::optional<DirectComparison> direct;
};

// What is said to have been computed.
struct Claim {
  const Computation& computation;
  Precision precision;
  ValidationOptions options;
  std::optional<double> estimated_error;
  bool singular = false;
};

// `input` and `result` have the layouts of the matrix's two sides. `left_out` is the part of a
// solve's input that it took for outside the matrix's range, or null. The verdict is the same on
// every rank. Collective.
template <class W>
Validation validate(const Communicator& comm, const Claim& claim, const HostMatrix<W>& as_read,
                    const HostVectors<W>& input, const HostVectors<W>& result,
                    const HostVectors<W>* left_out = nullptr);

struct ProblemSize {
  GlobalIndex longer_side;
  Offset nonzeros;
  int columns;  // of the input
};

// Whether Eigen's own answer is to be computed, on one rank. Refuses `direct: true` for a problem
// that is too large for that.
bool wants_direct_comparison(const ValidationOptions& options, const ProblemSize& size);

}  // namespace echelon
