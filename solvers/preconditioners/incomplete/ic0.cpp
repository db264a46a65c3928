#include <limits>

#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/preconditioners/incomplete/borrowed_rows.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

constexpr double first_shift = 1e-3;
// By now any positive definite matrix is diagonally dominant, and cannot break down.
constexpr double last_shift = 1e9;

// Turns one row of the lower triangle into its row of L, and says whether the pivot is good. `work`
// is all zeros before and after. Adding `shift` to a matrix scaled to unit diagonal is the same as
// multiplying its diagonal by 1 + shift, which needs no scaling to undo.
template <class T>
bool factor_row(Csr<T>& factor, LocalIndex row, const BorrowedRows<T>& earlier, Real<T> shift,
                HostArray<T>& work) {
  const Offset diagonal = diagonal_position(factor, Triangle::lower, row);
  const Real<T> shifted = real_part(factor.values[diagonal]) * (1 + shift);
  Real<T> pivot = shifted;
  for (Offset k = factor.pointers[row]; k < diagonal; ++k) {
    const auto [columns, values] = earlier[factor.columns[k]];
    const std::size_t last = columns.size() - 1;
    T sum = factor.values[k];
    if (is_worth_searching(last, k - factor.pointers[row])) {
      for (Offset m = factor.pointers[row]; m < k; ++m) {
        const T* const other = earlier.find(factor.columns[k], factor.columns[m]);
        if (other != nullptr) sum = sum - factor.values[m] * conjugate(*other);
      }
    } else {
      for (std::size_t m = 0; m < last; ++m) sum = sum - work[columns[m]] * conjugate(values[m]);
    }
    const T entry = sum / real_part(values[last]);
    factor.values[k] = work[factor.columns[k]] = entry;
    pivot -= real_part(entry * conjugate(entry));
  }
  for (const LocalIndex column : dependencies(factor, Triangle::lower, row)) work[column] = T{};
  factor.values[diagonal] = convert<T>(std::sqrt(pivot));
  // A pivot lost in the rounding of its own diagonal entry is as bad as a negative one.
  return pivot > 4 * std::numeric_limits<Real<T>>::epsilon() * shifted;
}

// Returns the first bad row. Later rows may then hold anything, but earlier ones do not read them.
template <class T>
std::optional<GlobalIndex> try_factor(const Communicator& comm, HostMatrix<T>& factor,
                                      BorrowedRows<T>& earlier, double shift) {
  HostArray<T> work(earlier.unknown_column() + 1, T{});
  LocalIndex bad = factor.local.rows();
  earlier.sweep([&](LocalIndex row) {
    if (row < bad && !factor_row(factor.local, row, earlier, static_cast<Real<T>>(shift), work)) {
      bad = row;
    }
  });
  const bool failed = bad < factor.local.rows();
  return lowest_row(comm, failed ? std::optional(factor.row_layout.to_global(bad)) : std::nullopt);
}

// The lower triangle of the matrix, or of its negative if that makes the diagonal positive.
template <class T>
HostMatrix<T> positive_triangle(const FactorTask<T>& task) {
  HostMatrix<T> lower = triangle_of(task.matrix, Triangle::lower);
  const auto first_without = [&](Real<T> sign) {
    return first_row_where(
        task.device.comm(), lower.row_layout, [&l = lower.local, sign](LocalIndex row) {
          return !(sign * real_part(l.values[diagonal_position(l, Triangle::lower, row)]) > 0);
        });
  };
  const std::optional<GlobalIndex> not_positive = first_without(1);
  if (!not_positive) return lower;
  if (first_without(-1)) {
    throw numerical_error(
        "zero or negative pivot: the diagonal entry of row <row> (counting from 0) is not "
        "positive, "
        "so IC(0) does not exist\n  choose another `solver.preconditioner`, or leave it out")
        .in_row(task.original_row(*not_positive));
  }
  for (T& value : lower.local.values) value = -value;
  return lower;
}

template <class T>
void factor_with_shifts(const FactorTask<T>& task, HostMatrix<T>& factor,
                        const Schedule& schedule) {
  const Communicator& comm = task.device.comm();
  BorrowedRows<T> earlier(comm, factor, factor.ghosts, schedule);
  const std::optional<GlobalIndex> bad_row = try_factor(comm, factor, earlier, 0);
  if (!bad_row) return;
  for (int doublings = 0; std::ldexp(first_shift, doublings) < last_shift; ++doublings) {
    const double shift = std::ldexp(first_shift, doublings);
    factor = positive_triangle(task);
    if (try_factor(comm, factor, earlier, shift)) continue;
    task.log.note(
        fmt::format(
            "IC(0) met a bad pivot in row {} (counting from 0), so it factors the matrix scaled to "
            "unit diagonal with a shift of {:g}",
            task.original_row(*bad_row), shift),
        /*names_row=*/true);
    return;
  }
  throw numerical_error(
      "IC(0) breaks down in row <row> (counting from 0) whatever the shift, so the matrix is not "
      "positive definite\n  choose another `solver.preconditioner`, or leave it out")
      .in_row(task.original_row(*bad_row));
}

// A large factor is read from memory in every iteration, and a back end stores entries in single
// precision if that loses nothing. Rounding them first costs no iterations to speak of: L L^T stays
// exactly symmetric and definite, and all arithmetic stays in double precision.
void round_large_factor(const Communicator& comm, Csr<double>& factor) {
  constexpr Offset fewest_nonzeros = 500'000;
  if (comm.sum(factor.nonzeros()) < fewest_nonzeros) return;
  for (LocalIndex row = 0; row < factor.rows(); ++row) {
    for (Offset k = factor.pointers[row]; k < factor.pointers[row + 1] - 1; ++k) {
      const double size = std::abs(factor.values[k]);
      if (size >= std::numeric_limits<float>::min() && size <= std::numeric_limits<float>::max()) {
        factor.values[k] = static_cast<float>(factor.values[k]);
      }
    }
  }
}

}  // namespace

template <class T>
std::unique_ptr<Operator<T>> make_ic0(const FactorTask<T>& task) {
  Device& device = task.device;
  HostMatrix<T> factor = positive_triangle(task);
  Schedule schedule = schedule_for(device, factor, Triangle::lower);
  factor_with_shifts(task, factor, schedule);
  if constexpr (std::is_same_v<T, double>) round_large_factor(device.comm(), factor.local);

  auto forward = make_triangular_solve(device, factor, std::move(schedule), task.columns);
  factor = transposed(device.comm(), factor, true);
  auto backward = make_triangular_solve(device, factor, Triangle::upper, task.columns);
  factor = {};
  return chain<T>(device, std::move(forward), task.matrix.row_layout, task.columns,
                  std::move(backward));
}

#define INSTANTIATE(T) template std::unique_ptr<Operator<T>> make_ic0(const FactorTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
