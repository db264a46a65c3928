#include "solvers/preconditioners/multigrid/coarsening.hpp"

#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/galerkin.hpp"
#include "solvers/preconditioners/multigrid/prolongator.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// The next level may have this many times the nonzeros of this one, and this share of its rows.
constexpr Offset most_growth = 2;
constexpr double most_rows_kept = 0.8;
// The mean length of the prolongator's rows, for each mode, weighted by the matrix's rows' lengths.
constexpr Offset most_spread = 40;
// Jacobi steps fail on a nonsymmetric level if more than a few rows have a 1-norm of this many
// times their diagonal entry.
constexpr double most_norm = 3;
// The weight of the Jacobi step on the prolongator, and of that which goes with a plain restrictor.
constexpr double two_sided_damping = 0.8;
constexpr double one_sided_damping = 0.7;
// A coarse diagonal entry this much smaller than its terms is rounding error.
constexpr double cancellation = 1e-12;

}  // namespace

Offset most_coarse_nonzeros(Offset fine) {
  return most_growth * fine + most_direct_rows * most_direct_rows;
}

bool spreads_too_far(const Communicator& comm, const Matrix& a, const Matrix& p,
                     Offset plain_work) {
  const Offset work = sum_over_rows(
      a.local, [&](LocalIndex i) { return Offset{a.local.length(i)} * p.local.length(i); });
  return comm.sum(work) > most_spread * plain_work;
}

bool is_nearly_dominant(const Communicator& comm, const Matrix& a) {
  const HostArray<double> diagonal = diagonal_of(a);
  const GlobalIndex weak = sum_over_rows(a.local, [&](LocalIndex i) {
    double norm = 0;
    for (const double value : a.local.values_of(i)) norm += std::fabs(value);
    return norm > most_norm * std::fabs(diagonal[i]) ? 1 : 0;
  });
  return comm.sum(weak) <= a.rows() / 100;
}

void clear_cancelled_rows(const Communicator& comm, const Couplings& fine, Coarsening& next) {
  const Csr<double>& r = next.restrictor.local;
  HostArray<double> diagonal(r.own_columns + next.restrictor.ghosts.size());
  for_each_index(fine.inverse.size(), [&](std::size_t i) {
    diagonal[i] = fine.inverse[i] == 0 ? 0 : 1 / std::fabs(fine.inverse[i]);
  });
  update_ghosts(comm, plan_halo(comm, next.restrictor.column_layout, next.restrictor.ghosts),
                diagonal);
  Csr<double>& coarse = next.matrix.local;
  for_each_row(r, [&](LocalIndex i) {
    const SparseRow row = row_of(r, i);
    read_ahead(r, i);
    double terms = 0;
    for (LocalIndex k = 0; k < row.length; ++k) {
      terms += row.values[k] * row.values[k] * diagonal[row.columns[k]];
    }
    const auto is_noise = [&](double value) { return std::fabs(value) <= cancellation * terms; };
    const auto columns = coarse.columns_of(i);
    const auto place = std::ranges::find(columns, i) - columns.begin();
    if (place < std::ssize(columns) && !is_noise(coarse.values_of(i)[place])) return;
    std::fill_n(coarse.values.begin() + coarse.pointers[i], columns.size(), 0.0);
  });
}

Error unsuited(std::string_view why) {
  return {ExitCode::numerical,
          fmt::format("amg does not suit this matrix: {}\n"
                      "  leave `solver.preconditioner` out, or try ic0 or ilu0",
                      why),
          true};
}

Error too_dense(Offset nonzeros) {
  return unsuited(fmt::format("the level below one of {} nonzeros would have over {} times as many",
                              nonzeros, most_growth));
}

void check_progress(const Matrix& a, const Aggregates& aggregates, int width, bool is_finest) {
  if (is_finest && aggregates.stranded > a.rows() / 2) {
    throw unsuited(fmt::format(
        "coarsening stalls, as {} of its {} rows have no strong entry of the other sign than the "
        "diagonal's",
        aggregates.stranded, a.rows()));
  }
  if (static_cast<double>(aggregates.count * width) >
      most_rows_kept * static_cast<double>(a.rows())) {
    throw unsuited(fmt::format("coarsening stalls, as a level of {} rows leads to one of {}",
                               a.rows(), aggregates.count * width));
  }
}

std::optional<Coarsening> coarsen(const Communicator& comm, const Matrix& a,
                                  const Couplings& couplings, Smoothing smoothing,
                                  Prospects prospects) {
  const Aggregates aggregates = aggregate(comm, a, couplings);
  check_progress(a, aggregates, 1, prospects.is_finest);
  if (aggregates.count == 0) return std::nullopt;

  Coarsening next;
  const Offset nonzeros = comm.sum(a.local.nonzeros());
  const Layout coarse =
      coarse_layout(comm, aggregates.count, aggregates.first, prospects.least_rows);
  const auto prolongator = [&](double damping) {
    return damping > 0 ? smooth_constant(comm, a, couplings, aggregates, coarse, damping)
                       : indicator(a.row_layout, coarse, aggregates.of);
  };
  const auto complete_with = [&](double damping, bool has_plain_restrictor) {
    next = {};
    next.prolongator = prolongator(damping);
    next.restrictor = has_plain_restrictor ? transposed(comm, prolongator(0), false)
                                           : transposed(comm, next.prolongator, false);
    std::optional<Matrix> product =
        galerkin_product(comm, next.restrictor, a, next.prolongator, most_coarse_nonzeros(nonzeros),
                         prospects.expects_updates ? &next.reached : nullptr);
    if (product) next.matrix = std::move(*product);
    return product.has_value();
  };
  bool is_done = smoothing.damping > 0 && complete_with(two_sided_damping, false);
  if (is_done && smoothing.needs_dominance && !is_nearly_dominant(comm, next.matrix)) {
    // With only one side smoothed, convection stays upwinded.
    is_done = complete_with(one_sided_damping, true) && is_nearly_dominant(comm, next.matrix);
  } else {
    next.smoothed = is_done;
  }
  if (!is_done && !complete_with(0, false)) throw too_dense(nonzeros);
  clear_cancelled_rows(comm, couplings, next);
  return next;
}

bool refill_coarse_matrix(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                          Coarsening& next) {
  const bool fits = refill_galerkin_product(comm, next.restrictor, a, next.prolongator,
                                            next.reached, next.matrix);
  if (!fits) {
    next.matrix = {};
    std::optional<Matrix> product =
        galerkin_product(comm, next.restrictor, a, next.prolongator,
                         most_coarse_nonzeros(comm.sum(a.local.nonzeros())));
    if (!product) throw unsuited("a coarse level has grown too dense");
    next.matrix = std::move(*product);
  }
  clear_cancelled_rows(comm, couplings, next);
  return fits;
}

}  // namespace echelon::multigrid
