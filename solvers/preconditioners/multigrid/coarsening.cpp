#include "solvers/preconditioners/multigrid/coarsening.hpp"

#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/galerkin.hpp"
#include "solvers/preconditioners/multigrid/tentative.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// Blocks' norms differ more than a stencil's entries do without meaning anisotropy.
constexpr double node_threshold = 0.05;
// The next level may have this many times the nonzeros of this one, and this share of its rows.
constexpr Offset most_growth = 2;
constexpr double most_rows_kept = 0.8;
// The mean length of the prolongator's rows, for each mode, weighted by the matrix's rows' lengths.
constexpr Offset most_spread = 40;
// Jacobi steps fail on a nonsymmetric level if more than a few rows have a 1-norm of this many
// times their diagonal entry.
constexpr double most_norm = 3;
// A coarse diagonal entry this much smaller than its terms is rounding error.
constexpr double cancellation = 1e-12;

Offset most_coarse_nonzeros(Offset fine) {
  return most_growth * fine + most_direct_rows * most_direct_rows;
}

// (I - damping D^-1 F) T, where T is 1 on each aggregate, and F is A with its weak couplings moved
// to the diagonal.
Matrix smooth_constant(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                       const Aggregates& aggregates, const Layout& coarse, double damping) {
  const NumberedColumns targets = number_columns(coarse, aggregates.of);
  const LocalIndex none = targets.count();
  const LocalIndex* const target = targets.local.data();
  const double* const bar = couplings.bar.data();
  Matrix smoothed;
  comm.agree([&] {
    RowSum sum(none + 1);
    // Room that is never written costs nothing.
    RowWriter writer(a.row_layout, coarse, targets.ghosts, a.local.nonzeros());
    for (LocalIndex i = 0; i < a.local.rows(); ++i) {
      const SparseRow row = row_of(a.local, i);
      const double weight = -damping * couplings.inverse[i];
      const double sign = couplings.pull(i, 1);
      const double own_bar = bar[i];
      sum.add(target[i], 1);
      sum.add(
          row.length,
          [&](LocalIndex k) {
            const LocalIndex j = row.columns[k];
            const LocalIndex strong = sign * row.values[k] > own_bar * bar[j] ? 1 : 0;
            return target[i + strong * (j - i)];
          },
          [&](LocalIndex k) { return weight * row.values[k]; });
      sum.discard(none);
      writer.add_row(sum);
    }
    smoothed = writer.finish();
  });
  return smoothed;
}

// (I - damping D^-1 A) T.
Matrix smooth_modes(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                    const Matrix& tentative, double damping) {
  const RowsWithGhosts t(comm, tentative, a.ghosts);
  Matrix smoothed;
  comm.agree([&] {
    RowSum sum(t.column_count());
    RowWriter writer(a.row_layout, tentative.column_layout, t.ghosts(), a.local.nonzeros());
    for (LocalIndex i = 0; i < a.local.rows(); ++i) {
      const SparseRow row = row_of(a.local, i);
      const double weight = -damping * couplings.inverse[i];
      sum.add(1, t[i]);
      for (LocalIndex k = 0; k < row.length; ++k)
        sum.add(weight * row.values[k], t[row.columns[k]]);
      writer.add_row(sum);
    }
    smoothed = writer.finish();
  });
  return smoothed;
}

// A row that is tied to a great many aggregates would tie them all to each other.
bool spreads_too_far(const Communicator& comm, const Matrix& a, const Matrix& p, Offset most_work) {
  Offset work = 0;
  for (LocalIndex i = 0; i < a.local.rows(); ++i) {
    work += Offset{a.local.length(i)} * p.local.length(i);
  }
  return comm.sum(work) > most_work;
}

bool is_nearly_dominant(const Communicator& comm, const Matrix& a) {
  const HostArray<double> diagonal = diagonal_of(a);
  GlobalIndex weak = 0;
  for (LocalIndex i = 0; i < a.local.rows(); ++i) {
    double norm = 0;
    for (const double value : a.local.values_of(i)) norm += std::fabs(value);
    weak += norm > most_norm * std::fabs(diagonal[i]) ? 1 : 0;
  }
  return comm.sum(weak) <= a.rows() / 100;
}

// An aggregate that is a whole floating body has no stiffness, and must not be divided by noise.
void clear_cancelled_rows(const Communicator& comm, const Couplings& fine, Coarsening& next) {
  const Csr<double>& r = next.restrictor.local;
  HostArray<double> diagonal(r.own_columns + next.restrictor.ghosts.size());
  std::ranges::transform(fine.inverse, diagonal.begin(),
                         [](double inverse) { return inverse == 0 ? 0 : 1 / std::fabs(inverse); });
  update_ghosts(comm, plan_halo(comm, next.restrictor.column_layout, next.restrictor.ghosts),
                diagonal);
  Csr<double>& coarse = next.matrix.local;
  for (LocalIndex i = 0; i < r.rows(); ++i) {
    const SparseRow row = row_of(r, i);
    read_ahead(r, i);
    double terms = 0;
    for (LocalIndex k = 0; k < row.length; ++k) {
      terms += row.values[k] * row.values[k] * diagonal[row.columns[k]];
    }
    const auto is_noise = [&](double value) { return std::fabs(value) <= cancellation * terms; };
    const auto columns = coarse.columns_of(i);
    const auto place = std::ranges::find(columns, i) - columns.begin();
    if (place < std::ssize(columns) && !is_noise(coarse.values_of(i)[place])) continue;
    std::fill_n(coarse.values.begin() + coarse.pointers[i], columns.size(), 0.0);
  }
}

}  // namespace

Error unsuited(std::string_view why) {
  return {ExitCode::numerical,
          fmt::format("amg does not suit this matrix: {}\n"
                      "  leave `solver.preconditioner` out, or try ic0 or ilu0",
                      why),
          true};
}

std::optional<Coarsening> coarsen(const Communicator& comm, const Matrix& a,
                                  const Couplings& couplings, const Unknowns& unknowns,
                                  Smoothing smoothing, bool is_finest, bool expects_updates) {
  const bool has_modes = unknowns.modes.columns > 0;
  const int width = std::max(unknowns.modes.columns, 1);
  const Aggregates aggregates = has_modes
                                    ? aggregate_nodes(comm, a, unknowns.block_size, node_threshold)
                                    : aggregate(comm, a, couplings);
  if (is_finest && aggregates.stranded > a.rows() / 2) {
    throw unsuited(fmt::format(
        "coarsening stalls, as {} of its {} rows have no strong entry of the other sign than the "
        "diagonal's",
        aggregates.stranded, a.rows()));
  }
  if (aggregates.count == 0) return std::nullopt;
  if (static_cast<double>(aggregates.count * width) >
      most_rows_kept * static_cast<double>(a.rows())) {
    throw unsuited(fmt::format("coarsening stalls, as a level of {} rows leads to one of {}",
                               a.rows(), aggregates.count * width));
  }

  Coarsening next;
  const Offset nonzeros = comm.sum(a.local.nonzeros());
  const auto complete_with = [&](Matrix p) {
    if (spreads_too_far(comm, a, p, most_spread * width * nonzeros)) return false;
    next.prolongator = std::move(p);
    next.restrictor = transposed(comm, next.prolongator, false);
    std::optional<Matrix> product =
        galerkin_product(comm, next.restrictor, a, next.prolongator, most_coarse_nonzeros(nonzeros),
                         expects_updates ? &next.reached : nullptr);
    if (product) next.matrix = std::move(*product);
    return product.has_value();
  };
  Tentative tentative;
  Layout coarse;
  if (has_modes) {
    tentative = fit_modes(comm, aggregates, unknowns.modes);
    next.unknowns = {width, std::move(tentative.modes)};
  } else {
    coarse = coarse_layout(comm, aggregates.count, aggregates.first);
  }
  if (const double damping = smoothing.damping; damping > 0) {
    next.smoothed =
        complete_with(has_modes
                          ? smooth_modes(comm, a, couplings, tentative.prolongator, damping)
                          : smooth_constant(comm, a, couplings, aggregates, coarse, damping)) &&
        (!smoothing.needs_dominance || is_nearly_dominant(comm, next.matrix));
  }
  if (!next.smoothed &&
      !complete_with(has_modes ? std::move(tentative.prolongator)
                               : indicator(a.row_layout, coarse, aggregates.of))) {
    throw unsuited(
        fmt::format("the level below one of {} nonzeros would have over {} times as many", nonzeros,
                    most_growth));
  }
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
