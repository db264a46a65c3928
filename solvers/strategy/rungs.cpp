#include "solvers/strategy/rungs.hpp"

#include <algorithm>

#include "solvers/ordering/weights.hpp"
#include "solvers/strategy/prices.hpp"

namespace echelon {
namespace {

// `auto` keeps its incomplete factors within the larger of these two numbers of entries.
constexpr double budget_entries = 40e6;
constexpr double budget_fill = 4;
// Beyond its first factorisation with fill, it spends at most the larger of these two numbers of
// multiplications on one.
constexpr Offset budget_work = 5'000'000'000;
constexpr Offset budget_work_per_nonzero = 500;
// The same two limits for a direct factor, in entries and flops.
constexpr std::int64_t direct_entries = 500'000'000;
constexpr std::int64_t direct_fill = 10;
constexpr double direct_flops = 2e13;
constexpr double direct_flops_per_nonzero = 1e5;
// Below this many rows, IC(0) is about as fast as multigrid, and less particular.
constexpr GlobalIndex least_multigrid_rows = 20'000;

bool keeps_symmetry(const PreconditionerOptions& options) {
  const bool symmetric_kind =
      options.kind == PreconditionerKind::ic0 || options.kind == PreconditionerKind::sgs;
  return !is_factorisation(options.kind) ||
         (symmetric_kind && !options.matching && options.equilibrate != true);
}

PreconditionerOptions budgeted_factor(const Traits& traits) {
  const auto nonzeros = static_cast<double>(traits.nonzeros);
  return {.kind = PreconditionerKind::direct,
          .direct = {.mixed_precision = false,
                     .most_flops = std::max(direct_flops, direct_flops_per_nonzero * nonzeros),
                     .most_nonzeros = std::max(direct_entries, direct_fill * traits.nonzeros)}};
}

// Solves with the factor and corrects. Where corrections gain too little, GMRES speeds them up.
void add_direct_rungs(Rungs& rungs, SolverOptions rung, bool has_own_matrix) {
  DirectOptions& direct = rung.preconditioner.direct;
  direct.finds_rank =
      !has_own_matrix && !direct.mixed_precision && rung.null_space != NullSpaceKind::none;
  rung.thorough = true;
  rung.method = MethodKind::direct;
  if (!has_own_matrix) rungs.push_back(rung);
  rung.method = MethodKind::fgmres;
  rungs.push_back(rung);
}

Ordering ungathered_ordering(const Traits& traits) {
  return traits.suits_blocks ? Ordering::blocks : Ordering::natural;
}

PreconditionerOptions without_fill(const Traits& traits, PreconditionerKind kind) {
  return {.kind = kind, .ordering = ungathered_ordering(traits)};
}

// A coarse and a fine one, as far as the budget allows.
std::vector<PreconditionerOptions> threshold_factorisations(const Traits& traits) {
  const bool may_gather = traits.rows + traits.nonzeros <= gather_limit;
  const double most_fill = std::max(
      budget_fill, std::floor(budget_entries / static_cast<double>(traits.nonzeros + traits.rows)));
  std::vector<PreconditionerOptions> ladder;
  for (const auto& [drop, fill] : {std::pair(1e-3, 10.0), {1e-5, 40.0}}) {
    // A matching spoils a symmetric pattern, so there it is the second try at a weak diagonal.
    const bool matches =
        may_gather && (!traits.symmetric_pattern || (traits.weak_diagonal && !ladder.empty()));
    ladder.push_back({.kind = PreconditionerKind::ilut,
                      .ordering = may_gather ? Ordering::amd : ungathered_ordering(traits),
                      .fill = std::min(fill, most_fill),
                      .drop = drop,
                      .equilibrate = !matches,
                      .matching = matches});
    if (ladder.size() > 1) {
      ladder.back().work_limit = std::max(budget_work, budget_work_per_nonzero * traits.nonzeros);
    }
    // With no more room, a finer drop tolerance would only cost time.
    if (most_fill < fill / 2) break;
  }
  return ladder;
}

// With no iteration of ours to show that a factorisation is too weak, a hard or small matrix gets
// the strongest that the budget allows.
std::vector<PreconditionerOptions> without_probing(const Traits& traits) {
  if (traits.looks_definite()) return {without_fill(traits, PreconditionerKind::ic0)};
  std::vector<PreconditionerOptions> ladder = threshold_factorisations(traits);
  if (traits.weak_diagonal || traits.is_small()) {
    ladder.push_back(budgeted_factor(traits));
    std::ranges::reverse(ladder);
  }
  return ladder;
}

std::vector<PreconditionerOptions> factorisations_for(const Traits& traits,
                                                      const SolverOptions& options) {
  if (needs_symmetry(options.method)) {
    if (!traits.has_one_sign()) return {{PreconditionerKind::none}};
    return {without_fill(traits, PreconditionerKind::ic0)};
  }
  if (options.preconditioner_only) return without_probing(traits);
  std::vector<PreconditionerOptions> ladder = threshold_factorisations(traits);
  if (!traits.weak_diagonal) {
    const auto kind = traits.looks_definite() ? PreconditionerKind::ic0 : PreconditionerKind::ilu0;
    ladder.insert(ladder.begin(), without_fill(traits, kind));
  }
  ladder.insert(ladder.begin() + 1, budgeted_factor(traits));
  return ladder;
}

// The rung in front of the factorisation that `rung` has, if there is one that should cost less.
std::optional<SolverOptions> specialist_rung(const Traits& source, const SolverOptions& asked,
                                             SolverOptions rung, int columns) {
  const PreconditionerKind kind = specialist_for(source);
  if (kind == PreconditionerKind::none || source.rows < least_multigrid_rows) return std::nullopt;
  // The caller's own method has no way back from a multigrid that fails.
  if (!source.hermitian && (needs_symmetry(asked.method) || asked.preconditioner_only)) {
    return std::nullopt;
  }
  if (kind == PreconditionerKind::schur && asked.method == MethodKind::cg) return std::nullopt;
  const double price = price_of_solve(source, rung, columns);
  rung.preconditioner = {.kind = kind, .multigrid = asked.preconditioner.multigrid};
  rung.preconditioner.multigrid.known_symmetric =
      kind == PreconditionerKind::amg && source.hermitian;
  rung.thorough = source.is_small();
  const bool keeps_method = kind == PreconditionerKind::amg && needs_symmetry(rung.method);
  if (asked.method == MethodKind::automatic && !keeps_method) {
    rung.method = MethodKind::bicgstab;
  }
  const bool has_rival =
      kind == PreconditionerKind::amg && price <= price_of_solve(source, rung, columns);
  return has_rival ? std::nullopt : std::optional(rung);
}

// The method for a preconditioner that `auto` chose.
MethodKind method_for(const Traits& system, PreconditionerKind kind) {
  if (kind == PreconditionerKind::ic0 && system.hermitian) {
    return system.looks_definite() ? MethodKind::cg : MethodKind::minres;
  }
  return kind == PreconditionerKind::ilu0 ? MethodKind::bicgstab : MethodKind::fgmres;
}

// The methods for a preconditioner that the user chose, and that is built from `source`.
std::vector<MethodKind> methods_for(const Traits& system, const Traits& source,
                                    const PreconditionerOptions& options) {
  if (options.kind == PreconditionerKind::schur) return {MethodKind::bicgstab, MethodKind::fgmres};
  const bool definite = options.kind == PreconditionerKind::none ||
                        (source.looks_definite() && keeps_symmetry(options));
  if (!system.hermitian || !definite) return {MethodKind::gmres, MethodKind::bicgstab};
  if (system.looks_definite()) return {MethodKind::cg, MethodKind::minres, MethodKind::gmres};
  if (options.kind == PreconditionerKind::none) return {MethodKind::minres};
  return {MethodKind::minres, MethodKind::gmres};
}

}  // namespace

Rungs rungs_with_factor(SolverOptions options, bool has_own_matrix) {
  Rungs rungs;
  PreconditionerOptions& factor = options.preconditioner;
  if (std::exchange(factor.kind, PreconditionerKind::direct) == PreconditionerKind::direct &&
      factor.direct.mixed_precision) {
    add_direct_rungs(rungs, options, has_own_matrix);
    if (options.method == MethodKind::automatic) rungs.erase(rungs.begin(), rungs.end() - 1);
  }
  factor.direct.mixed_precision = false;
  add_direct_rungs(rungs, options, has_own_matrix);
  return rungs;
}

Rungs rungs_with_methods(const Traits& system, const Traits& source, const SolverOptions& options) {
  Rungs rungs;
  for (const MethodKind method : methods_for(system, source, options.preconditioner)) {
    rungs.emplace_back(options).method = method;
  }
  // The first rung may have been slow but sure, so it gets what is left of the iterations.
  if (rungs.size() > 1) rungs.push_back(SolverOptions(rungs.front()));
  return rungs;
}

Rungs rungs_with_preconditioners(const Traits& system, const Traits& source,
                                 const SolverOptions& options, int columns, bool has_own_matrix) {
  const bool choose_method = options.method == MethodKind::automatic;
  Rungs rungs;
  for (const PreconditionerOptions& preconditioner : factorisations_for(source, options)) {
    const bool is_direct = preconditioner.kind == PreconditionerKind::direct;
    SolverOptions rung = options;
    rung.preconditioner = preconditioner;
    if (is_direct && choose_method && !options.preconditioner_only) {
      add_direct_rungs(rungs, rung, has_own_matrix);
      continue;
    }
    rung.thorough = has_fill(preconditioner.kind) || is_direct || source.is_small();
    if (choose_method) rung.method = method_for(system, preconditioner.kind);
    // A longer basis is far more robust, and may have as much memory as the factors.
    const double affordable = budget_entries / 2 / static_cast<double>(source.rows + 1) / columns;
    if (choose_method && !rung.restart) {
      rung.restart = static_cast<int>(std::clamp<double>(affordable, default_restart, 100));
    }
    rungs.push_back(rung);
  }
  const SolverOptions first = rungs.front();
  if (rungs.size() > 1) rungs.push_back(first);
  if (const auto specialist = specialist_rung(source, options, first, columns)) {
    rungs.insert(rungs.begin(), *specialist);
    // It does not break down, and the set-up serves both.
    if (choose_method && !options.preconditioner_only) {
      rungs.insert(rungs.begin() + 1, *specialist)->method = MethodKind::fgmres;
    }
  }
  return rungs;
}

PreconditionerKind specialist_for(const Traits& traits) {
  if (traits.family == Family::saddle_point) return PreconditionerKind::schur;
  const bool is_elliptic = traits.family == Family::diffusion || traits.family == Family::structure;
  return is_elliptic ? PreconditionerKind::amg : PreconditionerKind::none;
}

void put_factor_first(Rungs& rungs) {
  const auto has_factor = [](const SolverOptions& rung) {
    return rung.preconditioner.kind == PreconditionerKind::direct;
  };
  const auto first = std::ranges::find_if(rungs, has_factor);
  std::rotate(rungs.begin(), first, std::find_if_not(first, rungs.end(), has_factor));
}

SolverOptions fitted_to_method(SolverOptions rung) {
  if (rung.preconditioner.kind == PreconditionerKind::direct) {
    rung.preconditioner.direct.positive = rung.method == MethodKind::minres;
  }
  MultigridOptions& multigrid = rung.preconditioner.multigrid;
  if (rung.preconditioner.kind == PreconditionerKind::schur) {
    rung.preconditioner.schur.definite = needs_symmetry(rung.method);
  } else if (rung.preconditioner.kind == PreconditionerKind::amg) {
    multigrid.known_symmetric = multigrid.known_symmetric || needs_symmetry(rung.method);
  } else {
    return rung;
  }
  // These two rely on a preconditioner that is linear to the last digits.
  if (rung.method == MethodKind::gmres || rung.method == MethodKind::minres) {
    multigrid.mixed_precision = false;
  }
  return rung;
}

}  // namespace echelon
