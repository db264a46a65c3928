#include "solvers/system/null_vectors.hpp"

#include <array>

#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/summary.hpp"
#include "solvers/system/constant_sets.hpp"
#include "solvers/system/defects.hpp"

namespace echelon {
namespace {

// Enough for a matrix or vectors that were stored in single precision.
constexpr double named_null_tolerance = 1e-6;
// A vector that keeps less than this of its length beside the earlier ones adds nothing.
constexpr double least_new_part = 1e-6;
// Rows that differ by more binary places cannot share the rounding of b evenly.
constexpr int widest_even_spread = 20;

// Whether the nonzero diagonal entries under the null vectors have one sign. The left null vectors
// of such a matrix, as of convection or a Markov chain, have the signs of the right ones.
template <class W>
bool has_one_sign(const Communicator& comm, const HostMatrix<W>& matrix, const Csr<W>& q) {
  const HostArray<W> diagonal = diagonal_of(matrix);
  std::array<std::int64_t, 2> others{};
  for (LocalIndex i = 0; i < q.rows(); ++i) {
    if (q.length(i) == 0 || diagonal[i] == W{}) continue;
    others[0] += real_part(diagonal[i]) > 0 ? 0 : 1;
    others[1] += real_part(diagonal[i]) < 0 ? 0 : 1;
  }
  comm.combine(Combine::sum, others);
  return others[0] == 0 || others[1] == 0;
}

// One combination of the vectors stands for all. A few columns that happen to cancel say nothing of
// which equations are redundant.
template <class W>
RangeKnown range_from(const Communicator& comm, const HostMatrix<W>& matrix, const Scales& scales,
                      const Csr<W>& q, bool by_chance) {
  std::vector<W> mixed(q.rows());
  for (LocalIndex i = 0; i < q.rows(); ++i) {
    for (Offset k = q.pointers[i]; k < q.pointers[i + 1]; ++k) {
      mixed[i] = mixed[i] + (1 + random_fraction(0, q.columns[k])) * q.values[k];
    }
  }
  const Defect defect = adjoint_defect_of<W>(comm, matrix, mixed, scales);
  if (defect.in_worst_row <= 2 * null_tolerance) return RangeKnown::orthogonal;
  const bool outside = defect.overall <= named_null_tolerance ||
                       (!by_chance && comm.sum(q.nonzeros()) > 1 && has_one_sign(comm, matrix, q));
  return outside ? RangeKnown::complement : RangeKnown::nothing;
}

template <class W>
NullVectors<W> constants_on(const ConstantSets& found) {
  NullVectors<W> null{static_cast<int>(found.sets.size())};
  for (const LocalIndex set : found.set_of) {
    if (set >= 0) {
      null.rows.columns.push_back(set);
      null.rows.values.push_back(
          convert<W>(1 / std::sqrt(static_cast<double>(found.sets[set].size))));
    }
    null.rows.pointers.push_back(std::ssize(null.rows.columns));
  }
  null.directions = null.rows.values;
  return null;
}

// For vectors of which no two share a row.
template <class W>
void follow_row_sizes(const Communicator& comm, const Scales& scales, NullVectors<W>& null) {
  const Csr<W>& q = null.rows;
  const int largest = range_of(comm, scales.rows).most;
  const auto size = [&](LocalIndex i) {
    return std::ldexp(1.0, std::max(scales.rows[i] - largest, -900));
  };
  std::vector<ExactSum> totals(null.count);
  for (LocalIndex i = 0; i < q.rows(); ++i) {
    if (q.length(i) == 0) continue;
    const W entry = q.values_of(i)[0];
    add_to(totals[q.columns_of(i)[0]], size(i) * real_part(entry * conjugate(entry)));
  }
  const std::vector<double> sums = totals_of(comm, std::move(totals));
  for (LocalIndex i = 0; i < q.rows(); ++i) {
    if (q.length(i) == 0) continue;
    const Offset k = q.pointers[i];
    null.directions[k] = size(i) / sums[q.columns[k]] * q.values[k];
  }
}

template <class W>
NullVectors<W> found_constants(const Communicator& comm, const HostMatrix<W>& matrix,
                               const Scales& scales, Log& log) {
  const ConstantSets found = constant_sets(comm, matrix, scales);
  if (found.sets.empty()) return {};
  NullVectors<W> null = constants_on<W>(found);
  const auto zeros = comm.sum(std::ranges::count(scales.has_diagonal, 0));
  const bool by_chance = std::ranges::any_of(
      found.sets, [zeros](const auto& set) { return set.zero_diagonal && set.size < zeros; });
  null.range = range_from(comm, matrix, scales, null.rows, by_chance);
  const ConstantSets::Set& first = found.sets.front();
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
    const double defect = defect_of(comm, matrix, given.column(c), scales).overall;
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
  null.range = range_from(comm, matrix, scales, null.rows, false);
  log.note(fmt::format(
      "the matrix is singular, and the answer is the one with no part in the {} null vector{}",
      null.count, null.count == 1 ? "" : "s"));
  return null;
}

// The user's word also covers a matrix that was stored with fewer digits.
template <class W>
HostVectors<W> plain_constant(const Communicator& comm, const Layout& layout,
                              const Scales& scales) {
  HostVectors<W> constant(layout);
  const bool whole_diagonal = comm.all(std::ranges::count(scales.has_diagonal, 0) == 0);
  for (std::size_t i = 0; i < constant.rows(); ++i) {
    if (whole_diagonal || scales.has_diagonal[i] == 0) constant.values[i] = convert<W>(1.0);
  }
  return constant;
}

}  // namespace

template <class W>
NullVectors<W> null_vectors(const Communicator& comm, const HostMatrix<W>& matrix,
                            const Scales& scales, NullSpaceKind kind, const HostVectors<W>* given,
                            Log& log) {
  if (kind == NullSpaceKind::none) return {};
  NullVectors<W> null = kind == NullSpaceKind::given
                            ? given_vectors(comm, matrix, scales, *given, log)
                            : found_constants(comm, matrix, scales, log);
  if (kind == NullSpaceKind::constant && null.count == 0) {
    null = given_vectors(comm, matrix, scales, plain_constant<W>(comm, matrix.row_layout, scales),
                         log);
  }
  if (null.count == 0) return null;
  const bool can_leave_out = null.range == RangeKnown::orthogonal ||
                             (null.range == RangeKnown::complement &&
                              range_of(comm, scales.rows).spread() <= widest_even_spread);
  null.leaves_out = kind != NullSpaceKind::automatic && can_leave_out;
  if (null.leaves_out) return null;
  if (kind != NullSpaceKind::automatic) {
    log.note("the null vectors do not tell this matrix's range, so nothing of b is left out");
  }
  if (kind == NullSpaceKind::given && null.count > 1) {
    null.range = RangeKnown::nothing;
  } else {
    follow_row_sizes(comm, scales, null);
  }
  return null;
}

#define INSTANTIATE(W)                                                                           \
  template NullVectors<W> null_vectors(const Communicator&, const HostMatrix<W>&, const Scales&, \
                                       NullSpaceKind, const HostVectors<W>*, Log&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
