#include "solvers/direct/scaling.hpp"

#include <algorithm>
#include <atomic>
#include <limits>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// Each sweep halves the exponents that are left.
constexpr int most_balancing_sweeps = 12;

void raise_atomically(double& largest, double size) {
  const std::atomic_ref shared(largest);
  for (double seen = shared.load(std::memory_order_relaxed); seen < size;) {
    if (shared.compare_exchange_weak(seen, size, std::memory_order_relaxed)) return;
  }
}

template <class T>
class Balancer {
 public:
  Balancer(const Communicator& comm, const HostMatrix<T>& matrix)
      : comm_(comm), a_(matrix), halo_(plan_halo(comm, matrix.column_layout, matrix.ghosts)) {}

  // A unit diagonal is the same in any units, and bounds all other entries of a definite matrix.
  // Otherwise Ruiz's iteration.
  PivotScaling both_sides_alike() {
    const HostArray<T> diagonal = diagonal_of(a_);
    std::vector<double> factors(diagonal.size());
    for_each_index(factors.size(), [&](std::size_t row) {
      factors[row] = times_root(1, sum_of_parts(diagonal[row]));
    });
    PivotScaling scaling{factors, with_ghosts(comm_, halo_, factors)};
    const auto are_bounded = [&](LocalIndex first, LocalIndex end) {
      while (first < end && largest_in(first, scaling) <= 8) ++first;
      return first == end;
    };
    const bool bounded =
        std::ranges::find(diagonal, T{}) == diagonal.end() && split_rows(a_.local).all(are_bounded);
    if (comm_.all(bounded)) return scaling;

    // A dense row adapts to all others. If they adapted to it, their pivots could all fail, and
    // be delayed into one huge front.
    const double most_entries = 100 + 10 * std::sqrt(static_cast<double>(a_.rows()));
    for (LocalIndex row = 0; row < a_.local.rows(); ++row) {
      factors[row] = a_.local.length(row) > most_entries ? 0 : 1;
    }
    scaling = balanced(factors);
    if (comm_.all(std::ranges::find(factors, 0) == factors.end())) return scaling;
    for (LocalIndex row = 0; row < a_.local.rows(); ++row) {
      if (factors[row] > 0) continue;
      scaling.rows[row] = 1;
      scaling.rows[row] = times_inverse(1, largest_in(row, scaling));
    }
    return balanced(scaling.rows);
  }

  PivotScaling rows_then_columns(const DirectPlan& plan) {
    const Csr<T>& local = a_.local;
    PivotScaling scaling{std::vector<double>(local.rows(), 1),
                         std::vector<double>(local.own_columns + a_.ghosts.size(), 1)};
    for (LocalIndex j = 0; j < std::ssize(scaling.columns) && !plan.column_exponents.empty(); ++j) {
      scaling.columns[j] = times_power(1, plan.column_exponents[a_.global_column(j)]);
    }
    std::vector<double> largest(scaling.columns.size(), 0);
    for_each_row(local, [&, is_shared = thread_count() > 1](LocalIndex row) {
      const double factor = scaling.rows[row] = times_inverse(1, largest_in(row, scaling));
      for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
        double& in_column = largest[local.columns[k]];
        const double size = sum_of_parts(local.values[k]) * factor;
        if (is_shared) {
          raise_atomically(in_column, size);
        } else {
          in_column = std::max(in_column, size);
        }
      }
    });
    join_into_owners(comm_, halo_, largest, [](double a, double b) { return std::max(a, b); });
    scaling.columns.resize(local.own_columns);
    for (LocalIndex j = 0; j < local.own_columns; ++j) {
      scaling.columns[j] = times_inverse(scaling.columns[j], largest[j] * scaling.columns[j]);
    }
    scaling.columns = with_ghosts(comm_, halo_, std::move(scaling.columns));
    return scaling;
  }

 private:
  // Rows and columns with a factor of 0 take no part.
  PivotScaling balanced(std::vector<double> factors) const {
    PivotScaling scaling;
    for (int sweep = 0; sweep < most_balancing_sweeps; ++sweep) {
      scaling = {factors, with_ghosts(comm_, halo_, factors)};
      for_each_row(a_.local, [&](LocalIndex row) {
        factors[row] = times_root(factors[row], largest_in(row, scaling));
      });
      if (comm_.all(factors == scaling.rows)) break;
    }
    return scaling;
  }

  // Factors become entries of type T.
  static double times_power(double factor, int exponent) {
    constexpr int most = std::numeric_limits<Real<T>>::max_exponent - 4;
    return exponent == 0 ? factor
                         : std::ldexp(1.0, std::clamp(std::ilogb(factor) + exponent, -most, most));
  }
  static int exponent_of(double size) {
    return size > 0 ? std::ilogb(std::min(size, std::numeric_limits<double>::max())) : 0;
  }
  static double times_inverse(double factor, double size) {
    return times_power(factor, -exponent_of(size));
  }
  static double times_root(double factor, double size) {
    return times_power(factor, -((exponent_of(size) + 1) >> 1));
  }

  double largest_in(LocalIndex row, const PivotScaling& scaling) const {
    const Csr<T>& local = a_.local;
    double largest = 0;
    for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
      largest =
          std::max(largest, sum_of_parts(local.values[k]) * scaling.columns[local.columns[k]]);
    }
    return largest * scaling.rows[row];
  }

  const Communicator& comm_;
  const HostMatrix<T>& a_;
  HaloPlan halo_;
};

}  // namespace

template <class T>
PivotScaling scale_for_pivoting(const Communicator& comm, const HostMatrix<T>& matrix,
                                const DirectPlan& plan) {
  Balancer<T> balancer(comm, matrix);
  return plan.symmetry == FactorSymmetry::general ? balancer.rows_then_columns(plan)
                                                  : balancer.both_sides_alike();
}

#define INSTANTIATE(T)                                                                \
  template PivotScaling scale_for_pivoting(const Communicator&, const HostMatrix<T>&, \
                                           const DirectPlan&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
