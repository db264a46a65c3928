#include "solvers/preconditioners/multigrid/drift.hpp"

#include "solvers/preconditioners/multigrid/coarsening.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

// Entries of D^-1 A are at most eigenvalue_ceiling.
constexpr double fixed_point_unit = 16000;
// An entry may change by this share of the larger of its two sizes, which is a factor of 3,
constexpr double widest_change = 2.0 / 3;
// and beyond that by this share of its row's largest coupling, so that weak ones do not count.
constexpr double negligible_coupling = 0.02;
// A coarse level's entries are sums that nearly cancel, and vary more than the coefficients do. So
// they get more room, and one row in so many may exceed it.
constexpr double negligible_coarse_coupling = 0.15;
constexpr GlobalIndex coarse_rows_an_outlier = 256;
// The prolongator takes a constant to about 1 - (the row sums of then). The energy of that error,
// its square, may be the constant's own, which is the row sum of now, and this much more.
constexpr double negligible_energy = 1e-3;

}  // namespace

CoarsenedRows::CoarsenedRows(const Matrix& a, const Couplings& couplings)
    : entries_(a.local.nonzeros()) {
  for_each_row(a.local, [&](LocalIndex i) {
    for (Offset k = a.local.pointers[i]; k < a.local.pointers[i + 1]; ++k) {
      const double entry = couplings.inverse[i] * a.local.values[k] * fixed_point_unit;
      entries_[k] = static_cast<std::int16_t>(entry + std::copysign(0.5, entry));
    }
  });
}

bool CoarsenedRows::are_near(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                             bool is_finest) const {
  const double room = (is_finest ? negligible_coupling : negligible_coarse_coupling) *
                      fixed_point_unit / strength_threshold;
  const GlobalIndex drifted = sum_over_rows(a.local, [&](LocalIndex i) {
    // Smoothing alone solves it.
    if (couplings.dominated[i] != 0) return 0;
    const SparseRow row = row_of(a.local, i);
    const std::int16_t* const before = entries_.data() + a.local.pointers[i];
    const double inverse = couplings.inverse[i];
    read_ahead(row.values, row.length);
    double excess = 0;
    double sum = 0;
    std::int64_t sum_before = 0;
    for (LocalIndex k = 0; k < row.length; ++k) {
      const double now = inverse * row.values[k] * fixed_point_unit;
      const double then = before[k];
      excess = std::max(excess, std::fabs(now - then) -
                                    widest_change * std::max(std::fabs(now), std::fabs(then)));
      sum += now;
      sum_before += before[k];
    }
    const double allowed = room * couplings.bar[i] * couplings.bar[i] * std::fabs(inverse) + 1;
    const double error = (static_cast<double>(sum_before) - sum) / fixed_point_unit;
    const double most_energy = std::fabs(sum) / fixed_point_unit + negligible_energy;
    return excess > allowed || error * error > most_energy ? 1 : 0;
  });
  return comm.sum(drifted) <= (is_finest ? 0 : a.rows() / coarse_rows_an_outlier);
}

}  // namespace echelon::multigrid
