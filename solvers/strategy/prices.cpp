#include "solvers/strategy/prices.hpp"

#include <algorithm>

#include "solvers/ordering/weights.hpp"

namespace echelon {
namespace {

// For each nonzero of a real matrix.
struct Tariff {
  double set_up;
  double step;  // one product and one application of the preconditioner
  double steps;
};

// What a direct solver costs. Its analysis is serial, and so counts for more than it takes.
constexpr double analysis_of_row = 1200;
constexpr double analysis_of_nonzero = 50;
constexpr double factor_flop = 0.025;
constexpr double factor_entry = 22;
constexpr double solves_with_entry = 5;
// The factor of a mesh has about this many entries for each square root of flops times rows.
constexpr double entries_of_mesh = 0.55;
// It takes at least so many flops for each nonzero, times the square root of its rows.
constexpr double flops_of_plane_mesh = 2.5;
// Each further right-hand side shares the reading of the matrix.
constexpr double further_column = 0.6;
constexpr double further_column_of_factor = 0.35;
// A few milliseconds, which a small matrix may always take.
constexpr double negligible_flops = 2e8;

// They grow with a mesh's diameter, and faster in structures than in diffusion. A mass term bounds
// them.
double iterations_without_fill(const Traits& traits) {
  if (traits.family == Family::easy) return traits.nonzeros <= 3 * traits.rows ? 2 : 20;
  const double by_size = 100 + std::sqrt(static_cast<double>(traits.rows)) / 2;
  if (traits.family == Family::waves) return 30 * by_size;
  // Plates, shells and curl-curl problems take as many as solids do, or more.
  if (traits.family == Family::other && traits.looks_definite()) return 3 * by_size;
  if (traits.family == Family::other || traits.saddle) return 2 * by_size;
  const double by_shift = traits.shift > 0 ? 4 / std::sqrt(traits.shift) : by_size;
  return std::min(by_size, by_shift) * (traits.family == Family::structure ? 3 : 1);
}

Tariff saddle_point_tariff(FirstBlock first_block) {
  if (first_block == FirstBlock::mass_like) return {500, 6, 50};
  return {160, 3.3, first_block == FirstBlock::convective ? 200.0 : 50.0};
}

Tariff tariff_of(const Traits& traits, const PreconditionerOptions& m) {
  if (m.kind == PreconditionerKind::amg) {
    // Strong convection, or a body that is nearly incompressible, takes several times the usual
    // steps, and neither shows in a sample of rows.
    if (traits.family == Family::structure) return {traits.has_modes ? 120.0 : 220.0, 5, 45};
    if (traits.convects) return {300, 7, 55};
    return traits.hermitian ? Tariff{90, 6, 15} : Tariff{150, 6, 18};
  }
  if (m.kind == PreconditionerKind::schur) {
    return saddle_point_tariff(traits.saddle.value_or(SaddlePoint()).first_block);
  }
  // Their failures count too.
  if (has_fill(m.kind)) return {2000 * m.fill_or_default(), 5 + m.fill_or_default(), 100};
  return {50, 2, iterations_without_fill(traits) * (traits.hermitian ? 1 : 2)};
}

double scale_of(const Traits& traits) {
  return static_cast<double>(traits.nonzeros) * (traits.complex ? 4 : 1);
}

double column_factor(int columns) { return 1 + further_column * (columns - 1); }

}  // namespace

double price_of_iteration(const Traits& traits, const SolverOptions& rung, int columns) {
  const int applications = rung.method == MethodKind::bicgstab ? 2 : 1;
  return scale_of(traits) * tariff_of(traits, rung.preconditioner).step * applications *
         column_factor(columns);
}

double price_of_solve(const Traits& traits, const SolverOptions& rung, int columns) {
  const Tariff tariff = tariff_of(traits, rung.preconditioner);
  return scale_of(traits) * (tariff.set_up + tariff.step * tariff.steps * column_factor(columns));
}

FlopLimits flops_within(double price, const Traits& traits, int columns) {
  // The largest matrices run on many ranks, which would wait for the analysis.
  if (traits.rows + traits.nonzeros > gather_limit) return {0, 0};
  const auto rows = static_cast<double>(traits.rows);
  const auto nonzeros = static_cast<double>(traits.nonzeros);
  // The positive root of a f + b sqrt(f) = what is left.
  const double b =
      entries_of_mesh * std::sqrt(rows) *
      (factor_entry + solves_with_entry * (1 + further_column_of_factor * (columns - 1)));
  const auto flops_for = [&](double left) {
    const double root =
        (std::sqrt(b * b + 4 * factor_flop * std::max(left, 0.0)) - b) / (2 * factor_flop);
    return std::max(left > 0 ? root * root : 0, traits.is_small() ? negligible_flops : 0);
  };
  const double analysis = analysis_of_row * rows + analysis_of_nonzero * nonzeros;
  const double before = flops_for(price - analysis);
  // Multigrid's matrices are meshes, of which plane ones are the cheapest to factor.
  const bool is_mesh = traits.family == Family::diffusion || traits.family == Family::structure;
  const bool is_hopeless =
      is_mesh && !traits.is_small() && before < flops_of_plane_mesh * nonzeros * std::sqrt(rows);
  return {is_hopeless ? 0 : before, flops_for(price)};
}

std::int64_t review_period(const SolverOptions& rung) {
  const PreconditionerKind kind = rung.preconditioner.kind;
  const bool is_strong = kind == PreconditionerKind::amg || kind == PreconditionerKind::schur ||
                         kind == PreconditionerKind::direct;
  return is_strong ? 10 : 25;
}

std::int64_t patience_for(const Traits& traits, const SolverOptions& rung) {
  // With a direct factor, even a rounded or an outdated one, GMRES gains a digit sooner.
  if (rung.preconditioner.kind == PreconditionerKind::direct) return review_period(rung);
  const auto by_size = 100 + static_cast<std::int64_t>(std::sqrt(traits.rows)) / 2;
  // Multigrid gains a digit in two to five iterations where it suits a scalar problem. Where it is
  // slow for lack of a near-null space, incomplete factors are slower still.
  const bool is_chosen_multigrid =
      rung.preconditioner.kind == PreconditionerKind::amg && traits.family != Family::other;
  if (is_chosen_multigrid && traits.family != Family::structure)
    return std::max<std::int64_t>(30, by_size / 10);
  if (is_chosen_multigrid) return by_size;
  // CG is the cheapest, and often dwells on a plateau before it speeds up.
  const bool short_recurrence = needs_symmetry(rung.method);
  return (short_recurrence ? 4 : 1) * by_size;
}

}  // namespace echelon
