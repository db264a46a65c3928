#include "solvers/system/null_vectors.hpp"

#include <array>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/exact_sum.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/summary.hpp"
#include "solvers/sparse/transpose.hpp"
#include "solvers/system/constant_sets.hpp"

namespace echelon {
namespace {

// Enough for a matrix or vectors that were stored in single precision.
constexpr double named_null_tolerance = 1e-6;
// A vector that keeps less than this of its length beside the earlier ones adds nothing.
constexpr double least_new_part = 1e-6;

// How far A v is from zero, against the sizes that its terms could have.
struct Defect {
  double in_worst_row;
  double overall;
};

template <class W>
Defect defect_of(const Communicator& comm, const HostMatrix<W>& a, std::span<const W> v,
                 std::span<const std::int16_t> rows, std::span<const std::int16_t> columns) {
  const HaloPlan plan = plan_halo(comm, a.column_layout, a.ghosts);
  const std::vector<W> x = with_ghosts(comm, plan, std::vector<W>(v.begin(), v.end()));
  std::vector<double> sizes(v.size());
  for (std::size_t j = 0; j < v.size(); ++j) sizes[j] = std::ldexp(sum_of_parts(v[j]), columns[j]);
  sizes = with_ghosts(comm, plan, std::move(sizes));
  std::array<double, 3> worst{};
  auto& [ratio, largest_sum, largest_room] = worst;
  for (LocalIndex row = 0; row < a.local.rows(); ++row) {
    W sum{};
    double room = 0;
    for (Offset k = a.local.pointers[row]; k < a.local.pointers[row + 1]; ++k) {
      sum = sum + a.local.values[k] * x[a.local.columns[k]];
      room += sizes[a.local.columns[k]];
    }
    const double size = std::ldexp(sum_of_parts(sum), -rows[row]);
    if (size > ratio * room) ratio = size / room;
    largest_sum = std::max(largest_sum, size);
    largest_room = std::max(largest_room, room);
  }
  comm.combine(Combine::max, worst);
  return {ratio, largest_sum > 0 ? largest_sum / largest_room : 0};
}

std::vector<std::int16_t> own_column_scales(const Scales& scales) {
  std::vector<std::int16_t> columns = scales.columns;
  columns.resize(scales.rows.size());
  return columns;
}

// One combination of the vectors stands for all.
template <class W>
bool annihilated_from_left(const Communicator& comm, const HostMatrix<W>& matrix,
                           const Scales& scales, const Csr<W>& q) {
  std::vector<W> mixed(q.rows());
  for (LocalIndex i = 0; i < q.rows(); ++i) {
    for (Offset k = q.pointers[i]; k < q.pointers[i + 1]; ++k) {
      mixed[i] = mixed[i] + (1 + random_fraction(0, q.columns[k])) * q.values[k];
    }
  }
  const Defect defect = defect_of<W>(comm, transposed(comm, matrix, true), mixed,
                                     own_column_scales(scales), scales.rows);
  return defect.in_worst_row <= 2 * null_tolerance;
}

template <class W>
NullVectors<W> constants_on(const ConstantSets& found, const std::vector<bool>& wanted) {
  NullVectors<W> null;
  std::vector<LocalIndex> numbers;
  for (const bool kept : wanted) numbers.push_back(kept ? null.count++ : -1);
  for (const LocalIndex set : found.set_of) {
    if (set >= 0 && wanted[set]) {
      null.rows.columns.push_back(numbers[set]);
      null.rows.values.push_back(
          convert<W>(1 / std::sqrt(static_cast<double>(found.sets[set].size))));
    }
    null.rows.pointers.push_back(std::ssize(null.rows.columns));
  }
  null.directions = null.rows.values;
  return null;
}

// For vectors that are constants on disjoint sets.
template <class W>
void follow_row_sizes(const Communicator& comm, const Scales& scales, NullVectors<W>& null) {
  const Csr<W>& q = null.rows;
  const int largest = range_of(comm, scales.rows).most;
  const auto size = [&](LocalIndex i) {
    return std::ldexp(1.0, std::max(scales.rows[i] - largest, -900));
  };
  std::vector<ExactSum> totals(null.count);
  for (LocalIndex i = 0; i < q.rows(); ++i) {
    if (q.length(i) > 0) add_to(totals[q.columns[q.pointers[i]]], size(i));
  }
  comm.combine(Combine::sum, std::span(reinterpret_cast<std::int64_t*>(totals.data()),
                                       totals.size() * ExactSum::size));
  std::vector<double> sums(null.count);
  std::ranges::transform(totals, sums.begin(), round_and_spoil);
  for (LocalIndex i = 0; i < q.rows(); ++i) {
    if (q.length(i) == 0) continue;
    const Offset k = q.pointers[i];
    null.directions[k] = convert<W>(size(i) / sums[q.columns[k]] / real_part(q.values[k]));
  }
}

template <class W>
NullVectors<W> found_constants(const Communicator& comm, const HostMatrix<W>& matrix,
                               const Scales& scales, Log& log) {
  const ConstantSets found = constant_sets(comm, matrix, scales);
  if (found.sets.empty()) return {};
  std::vector<bool> wanted(found.sets.size(), true);
  NullVectors<W> null = constants_on<W>(found, wanted);
  null.also_left = annihilated_from_left(comm, matrix, scales, null.rows);
  if (!null.also_left) {
    // A few columns that happen to cancel say nothing of which equations are redundant.
    const auto zeros = comm.sum(std::ranges::count(scales.has_diagonal, 0));
    for (std::size_t s = 0; s < wanted.size(); ++s) {
      wanted[s] = !found.sets[s].zero_diagonal || (found.sets[s].size == zeros && zeros > 1);
    }
    null = constants_on<W>(found, wanted);
    if (null.count == 0) return {};
  }
  const auto& first = found.sets[std::ranges::find(wanted, true) - wanted.begin()];
  std::string where = fmt::format("on each of {} sets of unknowns", null.count);
  if (null.count == 1) {
    where = first.size == matrix.rows()
                ? "vector"
                : fmt::format("on {} unknown{}{}", first.size, first.size == 1 ? "" : "s",
                              first.zero_diagonal ? " with a zero diagonal" : "");
  }
  log.note(fmt::format(
      "the matrix is singular: it annihilates a constant {}, and the answer is the one with zero "
      "mean{}",
      where, first.size == matrix.rows() ? "" : " there"));
  if (!found.complete) {
    log.warn(fmt::format("only the first {} such sets get a zero mean", most_constant_sets));
  }
  return null;
}

// Gram-Schmidt, twice, without the vectors that add nothing.
template <class W>
std::vector<HostVectors<W>> orthonormal_basis(const Communicator& comm,
                                              const HostVectors<W>& given) {
  const std::vector<double> lengths = column_norms(comm, given);
  std::vector<HostVectors<W>> basis;
  for (int c = 0; c < given.columns; ++c) {
    if (lengths[c] == 0) continue;
    HostVectors<W> v(given.layout);
    for (std::size_t i = 0; i < v.rows(); ++i) v.values[i] = given.column(c)[i] / lengths[c];
    for (int pass = 0; pass < 2; ++pass) {
      for (const HostVectors<W>& q : basis) {
        const W part = inner_product<W>(comm, v.layout, q.values, v.values);
        for (std::size_t i = 0; i < v.rows(); ++i) v.values[i] = v.values[i] - part * q.values[i];
      }
    }
    const double length = column_norms(comm, v)[0];
    if (length < least_new_part) continue;
    for (W& entry : v.values) entry = entry / length;
    basis.push_back(std::move(v));
  }
  return basis;
}

template <class W>
NullVectors<W> given_vectors(const Communicator& comm, const HostMatrix<W>& matrix,
                             const Scales& scales, const HostVectors<W>& given, Log& log) {
  for (int c = 0; c < given.columns; ++c) {
    const double defect =
        defect_of(comm, matrix, given.column(c), scales.rows, own_column_scales(scales)).overall;
    if (defect <= named_null_tolerance) continue;
    throw bad_input(
        "the matrix does not annihilate {}: their product is {:.1e} of its terms\n"
        "  remove `nullspace` if the boundary conditions fix the answer; vectors that are only "
        "nearly null go to amg's `near_nullspace`",
        given.columns > 1 ? fmt::format("vector {} (counting from 0) of `nullspace`", c)
                          : "the vector that `nullspace` names",
        defect);
  }
  const std::vector<HostVectors<W>> basis = orthonormal_basis(comm, given);
  if (basis.empty()) throw bad_input("`nullspace` holds only zeros\n  remove it");
  NullVectors<W> null{static_cast<int>(basis.size())};
  for (LocalIndex i = 0; i < matrix.local.rows(); ++i) {
    for (int v = 0; v < null.count; ++v) {
      if (basis[v].values[i] == W{}) continue;
      null.rows.columns.push_back(v);
      null.rows.values.push_back(basis[v].values[i]);
    }
    null.rows.pointers.push_back(std::ssize(null.rows.columns));
  }
  null.directions = null.rows.values;
  null.also_left = annihilated_from_left(comm, matrix, scales, null.rows);
  log.note(fmt::format(
      "the matrix is singular, and the answer is the one with no part in the {} null vector{}",
      null.count, null.count == 1 ? "" : "s"));
  return null;
}

}  // namespace

template <class W>
NullVectors<W> null_vectors(const Communicator& comm, const HostMatrix<W>& matrix,
                            const Scales& scales, NullSpaceKind kind, const HostVectors<W>* given,
                            Log& log) {
  if (kind == NullSpaceKind::none) return {};
  if (kind == NullSpaceKind::given) return given_vectors(comm, matrix, scales, *given, log);
  NullVectors<W> null = found_constants(comm, matrix, scales, log);
  if (kind == NullSpaceKind::automatic && null.count > 0) follow_row_sizes(comm, scales, null);
  if (kind == NullSpaceKind::automatic || null.count > 0) return null;
  // The user's word also covers a matrix that was stored with fewer digits.
  HostVectors<W> constant(matrix.row_layout);
  const bool whole_diagonal = comm.all(std::ranges::count(scales.has_diagonal, 0) == 0);
  for (std::size_t i = 0; i < constant.rows(); ++i) {
    if (whole_diagonal || scales.has_diagonal[i] == 0) constant.values[i] = convert<W>(1.0);
  }
  return given_vectors(comm, matrix, scales, constant, log);
}

#define INSTANTIATE(W)                                                                           \
  template NullVectors<W> null_vectors(const Communicator&, const HostMatrix<W>&, const Scales&, \
                                       NullSpaceKind, const HostVectors<W>*, Log&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
