#include "engine/validation/validation.hpp"

#include <algorithm>

#include "engine/validation/direct.hpp"
#include "engine/validation/residual.hpp"

namespace echelon {
namespace {

// Limits on the comparison with Eigen's own answer, whose factors may fill in completely.
struct DirectLimit {
  GlobalIndex side;
  Offset nonzeros;
  Offset vector_entries;

  bool holds(const ProblemSize& size) const {
    return size.longer_side <= side && size.nonzeros <= nonzeros &&
           size.longer_side * size.columns <= vector_entries;
  }
};
constexpr DirectLimit by_default{2'000, 200'000, 200'000};
constexpr DirectLimit on_request{100'000, 5'000'000, 5'000'000};

double ratio(long double part, long double whole) {
  return part == 0 ? 0 : static_cast<double>(part / whole);
}

double backward_error(const ResidualSizes& r) {
  if (!r.finite) return std::numeric_limits<double>::infinity();
  return ratio(r.largest, r.matrix_norm * r.x_largest + r.b_largest);
}

void keep_largest(std::optional<double>& worst, double value) {
  worst = std::max(worst.value_or(0), value);
}

// Each test notes its figures, and returns what is wrong, or nothing.

std::string test_backward_error(const ResidualSizes& r, double tolerance, Validation& notes) {
  notes.tolerance = tolerance;
  if (backward_error(r) <= tolerance) return "";
  return fmt::format("the backward error is {:.3g}, above the tolerance of {:.3g}",
                     backward_error(r), tolerance);
}

std::string test_rows(const ResidualSizes& r, Validation& notes) {
  keep_largest(notes.worst_row_ratio, static_cast<double>(r.worst_ratio));
  if (r.worst_ratio <= 1) return "";
  return fmt::format("row {} (counting from 0) is off by {:.3g} times what rounding can explain",
                     r.worst_row, static_cast<double>(r.worst_ratio));
}

// The solver may have judged by a rounded residual, and its weights are powers of two.
std::string test_stopping_rule(const ResidualSizes& r, const SolverOptions& solver) {
  constexpr int weights_slack = 8;
  const long double target = std::max<long double>(solver.rtol * r.b_norm, solver.atol);
  if (r.norm > target + std::min(target, r.rounding_norm) &&
      !(solver.excuses_rounding() && r.norm <= r.rounding_norm)) {
    return fmt::format(
        "|b - Ax| is {:.3g} in higher precision, but the stopping rule asks for {:.3g}",
        static_cast<double>(r.norm), static_cast<double>(target));
  }
  const double tolerance = ratio(target, r.b_norm);
  if (r.b_norm == 0 ||
      r.weighted_norm <= weights_slack * tolerance * r.weighted_b_norm + r.weighted_rounding_norm) {
    return "";
  }
  return fmt::format(
      "with its rows weighted, the relative residual is {:.3g}, but the stopping rule asks for "
      "{:.3g}",
      ratio(r.weighted_norm, r.weighted_b_norm), tolerance);
}

template <class W>
std::string test_left_out(const Communicator& comm, const Claim& claim, const HostMatrix<W>& a,
                          const HostVectors<W>& part, int column) {
  constexpr double most_of_terms = 1e-4;
  const ResidualSizes r =
      measure_residual(comm, claim, a, part, HostVectors<W>(part.layout, part.columns), column);
  if (r.weighted_norm <= most_of_terms * r.weighted_terms_norm + r.weighted_rounding_norm)
    return "";
  return "the part of b that was left out is not in the matrix's null space";
}

// Two answers of a singular system may differ, and Eigen's has errors of its own.
void weigh_eigens_answer(const Claim& claim, const DirectComparison& direct, Validation& notes) {
  constexpr double most_uncertainty = 1e-3;
  constexpr double least_difference = 1e-11;
  if (!claim.estimated_error || claim.singular || !direct.difference || !notes.passed) return;
  const double difference = *direct.difference;
  const double accuracy = claim.computation.solver.accuracy.value_or(0);
  const bool certain = direct.uncertainty <= most_uncertainty;
  const double explained =
      10 * (*claim.estimated_error + (certain ? direct.uncertainty : accuracy));
  if (difference <= std::max(explained, least_difference)) return;
  const std::string gap =
      fmt::format("the result is {:.1e} from Eigen's answer, but its estimated error is {:.1e}",
                  difference, *claim.estimated_error);
  if (!certain) {
    notes.warning =
        gap + ": the matrix is singular or nearly so, and this may be one answer of many";
  } else if (difference <= 2 * accuracy) {
    notes.warning = gap + ": it is still about as accurate as was asked";
  } else {
    notes.passed = false;
    notes.message = fmt::format(
        "validation failed: {}\n  a slow mode hides from this solver: choose a stronger "
        "`solver.preconditioner`, or {}",
        gap,
        claim.precision == Precision::binary32
            ? "`precision: double`"
            : "add a `solver.rtol` of 1e-14 beside `solver.accuracy`");
  }
}

std::string test_column(const Claim& claim, bool complex, const ResidualSizes& r,
                        Validation& notes) {
  notes.backward_error = std::max(notes.backward_error, backward_error(r));
  if (!r.finite) return "the result is not finite";
  const bool solve = claim.computation.operation == Operation::solve;
  if (solve) {
    const auto relative = [](long double size, long double b) {
      return ratio(size, b > 0 ? b : 1);
    };
    keep_largest(notes.relative_residual, relative(r.norm, r.b_norm));
    keep_largest(notes.weighted_residual, relative(r.weighted_norm, r.weighted_b_norm));
  }
  if (claim.options.tolerance) return test_backward_error(r, *claim.options.tolerance, notes);
  if (solve) return test_stopping_rule(r, claim.computation.solver);
  // Rows are allowed to underflow. The normwise test refuses a result that does so as a whole.
  const std::string row_fault = test_rows(r, notes);
  const std::string fault =
      test_backward_error(r, rounding_factor(claim.precision, complex, r.longest_row), notes);
  return row_fault.empty() ? fault : row_fault;
}

std::string_view advice(const Claim& claim) {
  if (claim.options.tolerance) {
    return claim.computation.operation == Operation::solve
               ? "lower `solver.rtol`, or raise `validate.tolerance`"
               : "raise `validate.tolerance`, or remove it to allow for rounding";
  }
  if (claim.precision == Precision::binary32) {
    return "single precision may be too coarse for this problem: try `precision: double`";
  }
  if (claim.computation.operation == Operation::solve) {
    return "double precision may be too coarse for this tolerance: raise `solver.rtol`";
  }
  return "if the numbers underflow, scale the problem; otherwise please report this as a bug";
}

}  // namespace

bool wants_direct_comparison(const ValidationOptions& options, const ProblemSize& size) {
  if (!options.enabled || options.direct == false) return false;
  if (!options.direct.has_value()) return by_default.holds(size);
  if (on_request.holds(size)) return true;
  throw bad_input(
      "`validate.direct` gathers the problem on one rank, so it takes at most {} rows or columns, "
      "{} nonzeros and {} vector entries, but this has {}, {} and {}\n"
      "  use `direct: auto`: the backward error is checked at any size",
      on_request.side, on_request.nonzeros, on_request.vector_entries, size.longer_side,
      size.nonzeros, size.longer_side * size.columns);
}

template <class W>
Validation validate(const Communicator& comm, const Claim& claim, const HostMatrix<W>& as_read,
                    const HostVectors<W>& input, const HostVectors<W>& result,
                    const HostVectors<W>* left_out) {
  const bool product = claim.computation.operation == Operation::spmv;
  const HostVectors<W>& x = product ? input : result;
  const HostVectors<W>& b = product ? result : input;
  const bool transposed = claim.computation.transpose != Transpose::no;
  if (as_read.column_layout != (transposed ? b : x).layout ||
      as_read.row_layout != (transposed ? x : b).layout || x.columns != b.columns) {
    throw std::logic_error("the vectors to validate do not fit the matrix");
  }

  Validation validation;
  for (int column = 0; column < x.columns; ++column) {
    const ResidualSizes residual = measure_residual(comm, claim, as_read, x, b, column, left_out);
    std::string fault = test_column(claim, is_complex<W>, residual, validation);
    if (fault.empty() && left_out != nullptr)
      fault = test_left_out(comm, claim, as_read, *left_out, column);
    if (fault.empty() || !validation.passed) continue;
    validation.passed = false;
    const std::string where =
        x.columns > 1 ? fmt::format(" in column {} (counting from 0)", column) : "";
    validation.message = fmt::format("validation failed{}: {}\n  {}", where, fault, advice(claim));
  }
  const ProblemSize size{std::max(as_read.rows(), as_read.columns()),
                         comm.sum(as_read.local.nonzeros()), x.columns};
  if (wants_direct_comparison(claim.options, size)) {
    validation.direct = compare_with_eigen(comm, claim.computation, as_read, input, result);
    weigh_eigens_answer(claim, *validation.direct, validation);
  }
  return validation;
}

#define INSTANTIATE(W)                                                                  \
  template Validation validate(const Communicator&, const Claim&, const HostMatrix<W>&, \
                               const HostVectors<W>&, const HostVectors<W>&,            \
                               const HostVectors<W>*);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
