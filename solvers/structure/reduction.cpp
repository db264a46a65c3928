#include "solvers/structure/reduction.hpp"

#include <fmt/ranges.h>

#include <array>

#include "base/phrases.hpp"
#include "comm/halo_plan.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/structure/fixed_rows.hpp"
#include "solvers/structure/row_scaling.hpp"

namespace echelon {
namespace {

using RowKinds = std::span<const RowKind>;

// A power of two near the largest diagonal entry of the free rows, and negative if those are.
template <class T>
double ordinary_diagonal(const Communicator& comm, std::span<const T> diagonal, RowKinds kinds) {
  std::array<double, 2> most{};
  auto& [size, positive] = most;
  for (std::size_t i = 0; i < diagonal.size(); ++i) {
    if (kinds[i] != RowKind::free) continue;
    size = std::max<double>(size, sum_of_parts(diagonal[i]));
    positive = std::max<double>(positive, real_part(diagonal[i]));
  }
  comm.combine(Combine::max, most);
  return size == 0 ? 1 : std::ldexp(positive > 0 ? 1.0 : -1.0, std::ilogb(size));
}

template <class T>
ReductionFacts count_fixed_rows(const Communicator& comm, const Layout& layout,
                                std::span<const T> diagonal, RowKinds kinds, double ordinary) {
  std::array<std::int64_t, 3> counts{};
  std::uint64_t pattern = 0;
  for (std::size_t i = 0; i < diagonal.size(); ++i) {
    if (kinds[i] == RowKind::free) continue;
    pattern += random_bits(1, layout.to_global(static_cast<LocalIndex>(i)));
    ++counts[kinds[i] == RowKind::identity ? 0 : 1];
    if ((real_part(diagonal[i]) < 0) != (ordinary < 0)) counts[2] += ordinary < 0 ? -1 : 1;
  }
  comm.combine(Combine::sum, counts);
  return {counts[0], counts[1], counts[2], comm.sum(pattern)};
}

template <class T>
bool reads_fixed_unknowns(const Communicator& comm, const Csr<T>& a, RowKinds kinds) {
  bool reads = false;
  for (LocalIndex i = 0; i < a.rows() && !reads; ++i) {
    for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
      const LocalIndex j = a.columns[k];
      if (kinds[j] != RowKind::free && j != i && a.values[k] != T{}) reads = true;
    }
  }
  return comm.any(reads);
}

// Each entry in a fixed column goes to E, which subtracts that multiple of the fixed row.
// `inverse` is that of the diagonal in the fixed rows, own and ghost.
template <class T>
void split_entries(const HostMatrix<T>& matrix, RowKinds kinds, std::span<const T> inverse,
                   Real<T> ordinary, Reduction<T>& made) {
  const Csr<T>& a = matrix.local;
  for (HostMatrix<T>* part : {&made.matrix, &made.row_operations}) {
    *part = {matrix.row_layout, matrix.column_layout, {}, matrix.ghosts};
    part->local.own_columns = a.own_columns;
    part->local.pointers.resize(a.rows() + 1);
  }
  Csr<T>& rest = made.matrix.local;
  Csr<T>& e = made.row_operations.local;
  rest.columns.resize(a.nonzeros());
  rest.values.resize(a.nonzeros());
  e.columns.reserve(a.rows() + a.rows() / 4);
  e.values.reserve(e.columns.capacity());
  Offset kept = 0;
  const auto keep = [&](LocalIndex column, T value) {
    rest.columns[kept] = column;
    rest.values[kept++] = value;
  };
  const auto operate = [&e](LocalIndex column, T value) {
    e.columns.push_back(column);
    e.values.push_back(value);
  };
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    if (kinds[i] != RowKind::free) {
      keep(i, convert<T>(ordinary));
      operate(i, ordinary * inverse[i]);
    } else {
      const GlobalIndex row = matrix.row_layout.to_global(i);
      bool has_one = false;
      for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
        const LocalIndex j = a.columns[k];
        if (kinds[j] == RowKind::free) {
          keep(j, a.values[k]);
          continue;
        }
        if (matrix.global_column(j) > row && !std::exchange(has_one, true)) {
          operate(i, convert<T>(1.0));
        }
        operate(j, -(a.values[k] * inverse[j]));
      }
      if (!has_one) operate(i, convert<T>(1.0));
    }
    rest.pointers[i + 1] = kept;
    e.pointers[i + 1] = std::ssize(e.columns);
  }
  rest.columns.resize(kept);
  rest.values.resize(kept);
  for (HostMatrix<T>* part : {&made.matrix, &made.row_operations}) {
    drop_unused_ghosts(part->local, part->ghosts);
  }
}

// Without `kinds`, it is a copy, and E the identity.
template <class T>
std::shared_ptr<Reduction<T>> decoupled(const Communicator& comm, const HostMatrix<T>& matrix,
                                        std::span<const T> diagonal, RowKinds kinds,
                                        double ordinary, const ReductionFacts& facts) {
  auto made = std::make_shared<Reduction<T>>(Reduction<T>{facts});
  std::vector<T> inverse(diagonal.size(), T{});
  for (std::size_t i = 0; i < diagonal.size(); ++i) {
    if (kinds[i] != RowKind::free) inverse[i] = convert<T>(1.0) / diagonal[i];
  }
  made->fixed_inverse.assign(inverse.begin(), inverse.end());
  inverse =
      with_ghosts(comm, plan_halo(comm, matrix.column_layout, matrix.ghosts), std::move(inverse));
  comm.agree(
      [&] { split_entries<T>(matrix, kinds, inverse, static_cast<Real<T>>(ordinary), *made); });
  return made;
}

template <class T>
void scale_rows(std::span<const double> scales, Reduction<T>& made) {
  for (Csr<T>* part : {&made.matrix.local, &made.row_operations.local}) {
    for (LocalIndex i = 0; i < part->rows(); ++i) {
      for (Offset k = part->pointers[i]; k < part->pointers[i + 1]; ++k) {
        part->values[k] = static_cast<T>(scales[i] * part->values[k]);
      }
    }
  }
  made.facts.scales_rows = true;
}

// Whether E is within the range of its precision.
template <class T>
bool is_representable(const Communicator& comm, const Csr<T>& e) {
  bool fits = std::ranges::all_of(e.values, is_finite<T>);
  for (LocalIndex i = 0; i < e.rows() && fits; ++i) {
    const auto place = std::ranges::find(e.columns_of(i), i) - e.columns_of(i).begin();
    fits = std::isnormal(static_cast<Real<T>>(sum_of_parts(e.values_of(i)[place])));
  }
  return comm.all(fits);
}

}  // namespace

template <class T>
Reduced<T> reduce(const Communicator& comm, const HostMatrix<T>& matrix, bool may_scale_rows) {
  const HostArray<T> diagonal = diagonal_of(matrix);
  std::shared_ptr<Reduction<T>> made;
  if (const auto kinds = find_fixed_rows<T>(comm, matrix, diagonal)) {
    const double ordinary = ordinary_diagonal<T>(comm, diagonal, *kinds);
    const ReductionFacts facts =
        count_fixed_rows<T>(comm, matrix.row_layout, diagonal, *kinds, ordinary);
    if (!facts.is_exact() || facts.turned_positive != 0 ||
        reads_fixed_unknowns(comm, matrix.local, *kinds)) {
      made = decoupled<T>(comm, matrix, diagonal, *kinds, ordinary, facts);
    }
  }
  if (made && !is_representable(comm, made->row_operations.local)) return {};
  if (made ? !made->facts.is_exact() : !may_scale_rows) return {made};
  const HostMatrix<T>& rest = made ? made->matrix : matrix;
  if (is_nearly_hermitian(comm, rest)) return {made, true};
  if constexpr (is_complex<T>) {
    if (made && is_symmetric(comm, rest)) return {made, false};
  } else if (const auto scales = may_scale_rows ? symmetrising_scales(comm, rest) : std::nullopt) {
    const std::vector all_free(diagonal.size() + matrix.ghosts.size(), RowKind::free);
    const auto scaled = made ? made : decoupled<T>(comm, matrix, diagonal, all_free, 1, {});
    scale_rows(*scales, *scaled);
    if (is_representable(comm, scaled->row_operations.local) &&
        is_nearly_hermitian(comm, scaled->matrix)) {
      return {scaled, true};
    }
  }
  return {nullptr, made ? std::nullopt : std::optional(false)};
}

std::string describe(const ReductionFacts& facts) {
  std::vector<std::string> rows;
  if (facts.identity_rows > 0) rows.push_back(counted(facts.identity_rows, "identity row"));
  if (facts.penalty_rows > 0) rows.push_back(counted(facts.penalty_rows, "penalty row"));
  std::vector<std::string> seen;
  if (!rows.empty()) {
    seen.push_back(fmt::format("sets aside {} as known values", fmt::join(rows, " and ")));
  }
  if (facts.scales_rows) seen.emplace_back("scales the rows so that the matrix is symmetric");
  return fmt::format("the solver {}; results and residuals are those of your system",
                     fmt::join(seen, ", and "));
}

#define INSTANTIATE(T) template Reduced<T> reduce(const Communicator&, const HostMatrix<T>&, bool);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
