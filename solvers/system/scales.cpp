#include "solvers/system/scales.hpp"

#include <array>
#include <limits>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/system/column_units.hpp"

namespace echelon {
namespace {

using Exponents = std::vector<std::int16_t>;

constexpr std::int16_t no_entry = std::numeric_limits<std::int16_t>::min();
constexpr std::int16_t no_least = std::numeric_limits<std::int16_t>::max();
// A diagonal entry is strong within this many binary places of its row's largest entry.
constexpr int strong_diagonal = 4;
// A row only fixes its unknown when its other entries are this much smaller than the diagonal.
constexpr double fixing_ratio = 0x1p-12;

struct RowSurvey {
  bool weak_diagonal = false;
  bool zero_diagonal = false;
  bool stores_zeros = false;
  // Of the rows with a diagonal entry, and of those without.
  std::array<int, 2> least_coupled{no_least, no_least};
  std::array<int, 2> most_coupled{no_entry, no_entry};

  static RowSurvey joined(RowSurvey one, const RowSurvey& other) {
    one.weak_diagonal |= other.weak_diagonal;
    one.zero_diagonal |= other.zero_diagonal;
    one.stores_zeros |= other.stores_zeros;
    for (int field = 0; field < 2; ++field) {
      one.least_coupled[field] = std::min(one.least_coupled[field], other.least_coupled[field]);
      one.most_coupled[field] = std::max(one.most_coupled[field], other.most_coupled[field]);
    }
    return one;
  }
};

template <class T>
RowSurvey survey_rows(const Csr<T>& a, LocalIndex first, LocalIndex end, Scales& scales) {
  RowSurvey survey;
  std::uint64_t least_bits = 1;
  for (LocalIndex row = first; row < end; ++row) {
    read_ahead(a, row);
    // Sizes are ordered as their bits are, and integers need no branch.
    std::uint64_t diagonal_bits = 0;
    std::uint64_t other_bits = 0;
    for (Offset k = a.pointers[row]; k < a.pointers[row + 1]; ++k) {
      const auto bits = std::bit_cast<std::uint64_t>(sum_of_parts(a.values[k]));
      const std::uint64_t on_diagonal = a.columns[k] == row ? ~std::uint64_t{0} : 0;
      diagonal_bits |= bits & on_diagonal;
      other_bits = std::max(other_bits, bits & ~on_diagonal);
      least_bits = std::min(least_bits, bits);
    }
    const auto diagonal = std::bit_cast<double>(diagonal_bits);
    const auto others = std::bit_cast<double>(other_bits);
    const double largest = std::max(diagonal, others);
    const int exponent = exponent_of(largest);
    scales.rows[row] = largest > 0 ? static_cast<std::int16_t>(exponent) : no_entry;
    scales.has_diagonal[row] = diagonal > 0 ? 1 : 0;
    survey.zero_diagonal |= diagonal == 0;
    survey.weak_diagonal |= (1U << strong_diagonal) * diagonal < others;
    if (others <= fixing_ratio * diagonal) continue;
    const int field = diagonal == 0 ? 1 : 0;
    survey.least_coupled[field] = std::min(survey.least_coupled[field], exponent);
    survey.most_coupled[field] = std::max(survey.most_coupled[field], exponent);
  }
  survey.stores_zeros = least_bits == 0;
  return survey;
}

// Calls visit(row, column, exponent) for each nonzero.
template <class T, class Visit>
void for_each_exponent(const Csr<T>& a, Visit visit) {
  for (LocalIndex row = 0; row < a.rows(); ++row) {
    for (Offset k = a.pointers[row]; k < a.pointers[row + 1]; ++k) {
      if (a.values[k] != T{}) visit(row, a.columns[k], exponent_of(a.values[k]));
    }
  }
}

void raise_to(std::int16_t& exponent, int to) {
  exponent = static_cast<std::int16_t>(std::max<int>(exponent, to));
}

template <class T>
Exponents columns_under(const Communicator& comm, const HaloPlan& plan, const Csr<T>& a,
                        const Exponents& rows) {
  Exponents columns(a.own_columns + plan.ghost_count, no_entry);
  for_each_exponent(a,
                    [&](LocalIndex i, LocalIndex j, int e) { raise_to(columns[j], e - rows[i]); });
  join_into_owners(comm, plan, columns, [](auto one, auto other) { return std::max(one, other); });
  columns.resize(a.own_columns);
  const int least = range_of(comm, columns).least;
  std::ranges::replace(columns, no_entry, static_cast<std::int16_t>(least));
  return with_ghosts(comm, plan, std::move(columns));
}

// Whether the scaling brings out a diagonal in most rows, and a strong one wherever there is one.
template <class T>
bool shows_diagonal(const Communicator& comm, const HostMatrix<T>& matrix, const Scales& scales) {
  std::int64_t count = 0;
  bool strong = true;
  for_each_exponent(matrix.local, [&](LocalIndex i, LocalIndex j, int e) {
    if (i != j) return;
    ++count;
    strong &= e - scales.rows[i] - scales.columns[j] >= -strong_diagonal;
  });
  const bool most = 2 * comm.sum(count) >= matrix.rows();
  return comm.all(strong) && most;
}

// About the sum of the scaled entries' fourth roots. It is larger the more of them count.
template <class T>
std::int64_t visibility(const Communicator& comm, const Csr<T>& a, const Exponents& rows,
                        const Exponents& columns) {
  constexpr std::array<std::int64_t, 4> quarter_steps{1024, 861, 724, 609};
  std::int64_t sum = 0;
  for_each_exponent(a, [&](LocalIndex i, LocalIndex j, int e) {
    const int below = std::clamp(rows[i] + columns[j] - e, 0, 63);
    sum += quarter_steps[below % 4] >> (below / 4);
  });
  return comm.sum(sum);
}

template <class T>
HostMatrix<double> exponents_of(const HostMatrix<T>& matrix) {
  const Csr<T>& a = matrix.local;
  HostMatrix<double> exponents{matrix.row_layout, matrix.column_layout, {}, matrix.ghosts};
  exponents.local.own_columns = a.own_columns;
  exponents.local.pointers.assign(a.rows() + 1, 0);
  for_each_exponent(a, [&made = exponents.local](LocalIndex i, LocalIndex j, int e) {
    ++made.pointers[i + 1];
    made.columns.push_back(j);
    made.values.push_back(e);
  });
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    exponents.local.pointers[i + 1] += exponents.local.pointers[i];
  }
  return exponents;
}

// The units that a definite matrix has in the roots of its diagonal, and a constraint through the
// unknowns that it holds. Nothing if some entry is far larger than they allow.
template <class T>
std::optional<Exponents> units_of_diagonal(const Communicator& comm, const HaloPlan& plan,
                                           const Csr<T>& a, const Scales& scales) {
  Exponents units(a.rows(), no_entry);
  for_each_exponent(a, [&](LocalIndex i, LocalIndex j, int e) {
    if (i == j) units[i] = static_cast<std::int16_t>((e + 2048) / 2 - 1024);
  });
  const Exponents roots = with_ghosts(comm, plan, units);
  for_each_exponent(a, [&](LocalIndex i, LocalIndex j, int e) {
    if (scales.has_diagonal[i] == 0 && roots[j] != no_entry) raise_to(units[i], e - roots[j]);
  });
  if (comm.any(std::ranges::count(units, no_entry) > 0)) return std::nullopt;
  const Exponents all = with_ghosts(comm, plan, units);
  bool bound = true;
  for_each_exponent(a,
                    [&](LocalIndex i, LocalIndex j, int e) { bound &= e - all[i] - all[j] <= 2; });
  return comm.all(bound) ? std::optional(std::move(units)) : std::nullopt;
}

template <class T>
void try_column_units(const Communicator& comm, const HaloPlan& plan, const HostMatrix<T>& matrix,
                      Scales& scales) {
  const Csr<T>& a = matrix.local;
  const std::int64_t before = visibility(comm, a, scales.rows, scales.columns);
  Exponents rows;
  Exponents columns;
  // Along a flow, the units grow exponentially and hide more than they show.
  const auto shows_more = [&](const Exponents& own_units, std::int64_t one_part_in) {
    const Exponents units = with_ghosts(comm, plan, own_units);
    rows.assign(a.rows(), no_entry);
    for_each_exponent(a,
                      [&](LocalIndex i, LocalIndex j, int e) { raise_to(rows[i], e - units[j]); });
    columns = columns_under(comm, plan, a, rows);
    return visibility(comm, a, rows, columns) > before + before / one_part_in;
  };
  std::optional<Exponents> units = units_of_diagonal(comm, plan, a, scales);
  if (!units) {
    units = column_units(comm, exponents_of(matrix),
                         [&](const Exponents& rough) { return shows_more(rough, 32); });
  }
  if (!units || !shows_more(*units, 8)) return;
  scales.largest_entries = std::exchange(scales.rows, std::move(rows));
  scales.has_largest_entries = true;
  scales.columns = std::move(columns);
}

// An empty row counts as one of the smallest.
void fill_empty_rows(const Communicator& comm, Exponents& rows) {
  const auto least = static_cast<std::int16_t>(range_of(comm, rows).least);
  std::ranges::replace(rows, no_entry, least);
}

}  // namespace

ExponentRange range_of(const Communicator& comm, std::span<const std::int16_t> exponents) {
  int least = no_least;
  int most = no_entry;
  for (const int exponent : exponents) {
    least = exponent == no_entry ? least : std::min(least, exponent);
    most = std::max(most, exponent);
  }
  std::array<std::int64_t, 2> ends{-least, most};
  comm.combine(Combine::max, ends);
  if (ends[1] == no_entry) return {0, 0};
  return {static_cast<int>(-ends[0]), static_cast<int>(ends[1])};
}

template <class T>
Scales scales_of(const Communicator& comm, const HostMatrix<T>& matrix, ColumnScales wanted) {
  Scales scales;
  scales.rows.resize(matrix.local.rows());
  scales.has_diagonal.resize(matrix.local.rows());
  const RowSurvey mine =
      split_rows(matrix.local)
          .reduce([&](LocalIndex first,
                      LocalIndex end) { return survey_rows(matrix.local, first, end, scales); },
                  RowSurvey::joined);
  scales.stores_zeros = mine.stores_zeros;
  std::array<std::int64_t, 6> all{mine.zero_diagonal ? 1 : 0, mine.weak_diagonal ? 1 : 0,
                                  mine.most_coupled[0],       -mine.least_coupled[0],
                                  mine.most_coupled[1],       -mine.least_coupled[1]};
  comm.combine(Combine::max, all);
  const auto [zero_diagonal, weak_diagonal, most, less_least, most_constraint,
              less_least_constraint] = all;
  scales.contrast = static_cast<int>(
      std::max<std::int64_t>({most + less_least, most_constraint + less_least_constraint, 0}));
  scales.has_columns =
      zero_diagonal != 0 || (weak_diagonal != 0 && wanted != ColumnScales::for_zero_diagonals);
  if (!scales.has_columns) return scales;

  const HaloPlan plan = plan_halo(comm, matrix.column_layout, matrix.ghosts);
  scales.columns = columns_under(comm, plan, matrix.local, scales.rows);
  if (wanted == ColumnScales::by_units && !shows_diagonal(comm, matrix, scales)) {
    try_column_units(comm, plan, matrix, scales);
  }
  fill_empty_rows(comm, scales.rows);
  fill_empty_rows(comm, scales.largest_entries);
  return scales;
}

#define INSTANTIATE(T) \
  template Scales scales_of(const Communicator&, const HostMatrix<T>&, ColumnScales);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
