#include "solvers/strategy/strategy.hpp"

#include <algorithm>

#include "solvers/sparse/refusals.hpp"
#include "solvers/strategy/prices.hpp"
#include "solvers/system/scales.hpp"

namespace echelon {
namespace {

// A matrix is badly scaled when its rows, or then its columns, differ by more binary places.
constexpr int widest_good_scaling = 6;

// Only ilut compares the sizes of entries. Scaling by powers of two changes no other factors.
template <class T>
bool gains_from_equilibration(const Communicator& comm, const HostMatrix<T>& matrix,
                              const PreconditionerOptions& options) {
  if (options.kind != PreconditionerKind::ilut || options.matching) return false;
  const Scales scales = scales_of(comm, matrix, ColumnScales::by_largest_entries);
  const int rows = range_of(comm, scales.rows).spread();
  return std::max(rows, range_of(comm, scales.columns).spread()) > widest_good_scaling;
}

// For a preconditioner that symmetry makes cheaper or stronger.
bool gains_from_symmetry(const SolverOptions& options) {
  const PreconditionerKind kind = options.preconditioner.kind;
  return options.method == MethodKind::direct || kind == PreconditionerKind::automatic ||
         kind == PreconditionerKind::amg || kind == PreconditionerKind::ic0 ||
         kind == PreconditionerKind::direct || kind == PreconditionerKind::schur;
}

// CG and MINRES work on the system itself, so scaled rows would not help them.
template <class T>
Reduced<T> reduce_for(const Communicator& comm, const HostMatrix<T>& matrix,
                      const SolverOptions& options) {
  const bool symmetric_method = needs_symmetry(options.method);
  const bool gains = gains_from_symmetry(options);
  if (!gains && !symmetric_method && options.method != MethodKind::automatic) return {};
  return reduce(comm, matrix, gains && !symmetric_method);
}

// Another reduction has another pattern, for which an analysis does not hold.
FactorQuotes quotes_after(const Strategy* last, const Strategy& strategy) {
  const auto factored_pattern = [](const Strategy& of) {
    return of.builds_on_reduction({PreconditionerKind::direct}) ? of.reduced->pattern : 0;
  };
  if (last == nullptr || factored_pattern(*last) != factored_pattern(strategy)) return {};
  return last->quotes;
}

template <class T>
void choose_rungs(const Communicator& comm, const HostMatrix<T>& matrix, SolverOptions options,
                  int columns, const HostMatrix<T>* preconditioner_matrix,
                  const Reduced<T>& reduced, const Strategy* last, Strategy& strategy) {
  const bool choose_method = options.method == MethodKind::automatic;
  // An unknown outer method may rely on a preconditioner that is linear to the last digits.
  if (choose_method && options.preconditioner_only) {
    options.preconditioner.multigrid.mixed_precision = false;
  }
  const HostMatrix<T>& own = reduced.reduction ? reduced.reduction->matrix : matrix;
  const bool has_own_matrix = preconditioner_matrix != nullptr;
  const Traits& traits = strategy.traits =
      traits_of(comm, has_own_matrix ? *preconditioner_matrix : own, options.preconditioner,
                reduced.nearly_hermitian);
  Traits system = has_own_matrix ? traits_of(comm, matrix, {PreconditionerKind::none}) : traits;
  strategy.reason =
      fmt::format("{} {}", reduced.reduction ? "what remains" : "the matrix", describe(system));
  if (has_own_matrix) strategy.reason += "; the preconditioner's matrix " + describe(traits);
  if (strategy.reduced && strategy.reduced->scales_rows) system.hermitian = false;
  if (options.preconditioner.kind != PreconditionerKind::automatic) {
    strategy.rungs = rungs_with_methods(system, traits, options);
    return;
  }
  strategy.rungs = rungs_with_preconditioners(system, traits, options, columns, has_own_matrix);
  if (!choose_method || options.preconditioner_only || has_own_matrix) return;
  const auto factor = std::ranges::find(strategy.rungs, MethodKind::direct, &SolverOptions::method);
  const double price = price_of_solve(traits, strategy.rungs.front(), columns);
  strategy.quotes = quotes_after(last, strategy);
  const FlopLimits limits = flops_within(price, traits, columns);
  strategy.quotes.ask(comm, strategy.factored(matrix), traits, limits,
                      factor->preconditioner.direct);
  if (strategy.quotes.is_within(limits, factor->preconditioner.direct)) {
    put_factor_first(strategy.rungs);
    strategy.reason += "; a direct factor should cost less than iterating";
  }
}

}  // namespace

template <class T>
Strategy choose_strategy(const Communicator& comm, const HostMatrix<T>& matrix,
                         SolverOptions options, int columns,
                         const HostMatrix<T>* preconditioner_matrix, const Strategy* last) {
  require_square("a solve", matrix.rows(), matrix.columns());
  Strategy strategy{.asked = options};
  strategy.traits.rows = matrix.rows();
  const bool has_own_matrix = preconditioner_matrix != nullptr;
  const Reduced<T> reduced = has_own_matrix ? Reduced<T>{} : reduce_for(comm, matrix, options);
  if (reduced.reduction) strategy.reduced = reduced.reduction->facts;
  strategy.reduction = reduced.reduction;
  if (!options.preconditioner.equilibrate) {
    options.preconditioner.equilibrate = gains_from_equilibration(
        comm, has_own_matrix ? *preconditioner_matrix : matrix, options.preconditioner);
  }
  const bool choose_method = options.method == MethodKind::automatic;
  const PreconditionerKind kind = options.preconditioner.kind;
  if (options.method == MethodKind::direct ||
      (choose_method && kind == PreconditionerKind::direct)) {
    strategy.rungs = rungs_with_factor(options, has_own_matrix);
    if (choose_method) strategy.reason = "the preconditioner is a direct factor";
  } else if (choose_method || kind == PreconditionerKind::automatic) {
    choose_rungs(comm, matrix, options, columns, preconditioner_matrix, reduced, last, strategy);
  } else {
    strategy.rungs = {options};
  }
  std::ranges::transform(strategy.rungs, strategy.rungs.begin(), fitted_to_method);
  if (options.preconditioner.system_in_blocks) take_system_as_ordered(strategy);
  return strategy;
}

void take_system_as_ordered(Strategy& strategy) {
  strategy.asked.preconditioner.system_in_blocks = true;
  for (SolverOptions& rung : strategy.rungs) {
    rung.preconditioner.system_in_blocks = may_order_system(rung.preconditioner);
  }
}

bool may_order_system(const PreconditionerOptions& preconditioner) {
  const PreconditionerOptions& m = preconditioner;
  return m.ordering == Ordering::blocks && is_factorisation(m.kind) && !has_fill(m.kind) &&
         m.scope == Scope::global && !m.matching && m.equilibrate != true;
}

std::size_t rung_with(Strategy& strategy, const PreconditionerOptions& kept) {
  Rungs& rungs = strategy.rungs;
  const MethodKind asked = strategy.asked.method;
  const bool chooses_method = asked == MethodKind::automatic || asked == MethodKind::direct;
  if (kept.kind == PreconditionerKind::direct && chooses_method) {
    for (SolverOptions& rung : rungs) {
      if (rung.preconditioner == kept) rung.preconditioner.direct.supersedes_kept = true;
    }
  }
  const auto found = std::ranges::find(rungs, kept, &SolverOptions::preconditioner);
  if (found != rungs.end()) return found - rungs.begin();
  SolverOptions first = rungs.front();
  first.preconditioner = kept;
  first.thorough = true;
  // It asks nothing of the matrix or the preconditioner.
  if (chooses_method) first.method = MethodKind::fgmres;
  rungs.insert(rungs.begin(), first);
  return 0;
}

#define INSTANTIATE(T)                                                                             \
  template Strategy choose_strategy(const Communicator&, const HostMatrix<T>&, SolverOptions, int, \
                                    const HostMatrix<T>*, const Strategy*);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
