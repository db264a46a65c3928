#include "solvers/strategy/prices.hpp"

#include <algorithm>

#include "solvers/ordering/weights.hpp"

namespace echelon {
namespace {

// For each nonzero of a real matrix.
struct Tariff {
  double set_up;
  double iteration;  // with one product and one application of the preconditioner
  double iterations;
};

// What a direct solver costs for each nonzero beside its flops: its analysis and assembly, and the
// solves for a right-hand side.
constexpr double direct_set_up = 4000;
constexpr double direct_solves = 700;
// Each further right-hand side shares the reading of the matrix.
constexpr double further_column = 0.6;
// A few milliseconds, which a small matrix may always take.
constexpr double negligible_flops = 2e8;

// They grow with a mesh's diameter, and faster in structures than in diffusion. A mass term bounds
// them.
double iterations_without_fill(const Traits& traits) {
  if (traits.family == Family::easy) return traits.nonzeros <= 3 * traits.rows ? 2 : 20;
  const double by_size = 100 + std::sqrt(static_cast<double>(traits.rows)) / 2;
  if (traits.family == Family::waves) return 30 * by_size;
  if (traits.family == Family::other || traits.saddle) return 2 * by_size;
  const double by_shift = traits.shift > 0 ? 4 / std::sqrt(traits.shift) : by_size;
  return std::min(by_size, by_shift) * (traits.family == Family::structure ? 3 : 1);
}

Tariff tariff_of(const Traits& traits, const PreconditionerOptions& m) {
  if (m.kind == PreconditionerKind::amg) {
    if (traits.family != Family::structure) return {1800, 120, traits.hermitian ? 15.0 : 20.0};
    return {2500, 70, traits.has_modes ? 25.0 : 60.0};
  }
  if (m.kind == PreconditionerKind::schur) {
    const bool convects = traits.saddle && traits.saddle->first_block == FirstBlock::convective;
    return {2500, 200, convects ? 150.0 : 50.0};
  }
  // Their failures count too.
  if (has_fill(m.kind)) return {5e4 * m.fill_or_default(), 100 + 20 * m.fill_or_default(), 100};
  return {1000, 40, iterations_without_fill(traits) * (traits.hermitian ? 1 : 2)};
}

double scale_of(const Traits& traits) {
  return static_cast<double>(traits.nonzeros) * (traits.complex ? 4 : 1);
}

double column_factor(int columns) { return 1 + further_column * (columns - 1); }

}  // namespace

double price_of_iteration(const Traits& traits, const SolverOptions& rung, int columns) {
  const int applications = rung.method == MethodKind::bicgstab ? 2 : 1;
  return scale_of(traits) * tariff_of(traits, rung.preconditioner).iteration * applications *
         column_factor(columns);
}

double price_of_solve(const Traits& traits, const SolverOptions& rung, int columns) {
  const Tariff tariff = tariff_of(traits, rung.preconditioner);
  return scale_of(traits) *
         (tariff.set_up + tariff.iteration * tariff.iterations * column_factor(columns));
}

double flops_within(double price, const Traits& traits, int columns) {
  // The analysis is mostly serial, and the largest matrices run on many ranks.
  if (traits.rows + traits.nonzeros > gather_limit) return 0;
  const double rest = scale_of(traits) * (direct_set_up + direct_solves * column_factor(columns));
  return std::max(price - rest, traits.is_small() ? negligible_flops : 0);
}

std::int64_t review_period(const SolverOptions& rung) {
  const PreconditionerKind kind = rung.preconditioner.kind;
  return kind == PreconditionerKind::amg || kind == PreconditionerKind::direct ? 10 : 25;
}

std::int64_t patience_for(const Traits& traits, const SolverOptions& rung,
                          const SolverOptions& next) {
  // With a direct factor, even a rounded or an outdated one, GMRES gains a digit sooner.
  if (rung.preconditioner.kind == PreconditionerKind::direct) return review_period(rung);
  const auto by_size = 100 + static_cast<std::int64_t>(std::sqrt(traits.rows)) / 2;
  // Multigrid gains a digit in two to five iterations where it suits a scalar problem. Where it is
  // slow for lack of a near-null space, incomplete factors are slower still.
  if (rung.preconditioner.kind == PreconditionerKind::amg &&
      next.preconditioner.kind != PreconditionerKind::amg) {
    return traits.family == Family::structure ? by_size : std::max<std::int64_t>(30, by_size / 10);
  }
  // CG is the cheapest, and often dwells on a plateau before it speeds up.
  const bool short_recurrence = needs_symmetry(rung.method);
  return (short_recurrence ? 4 : 1) * by_size;
}

}  // namespace echelon
