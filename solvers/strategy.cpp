#include "solvers/strategy.hpp"

#include <algorithm>

#include "solvers/direct/plan.hpp"
#include "solvers/ordering/weights.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/refusals.hpp"
#include "solvers/system/scales.hpp"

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
// What a nonzero of a real symmetric matrix costs, in the flops that a direct factorisation would
// do in that time: in an iteration with IC(0), a solve with multigrid, and a solve with ILUT, whose
// failures count too.
constexpr double iteration_price = 40;
constexpr double multigrid_price = 1000;
constexpr double threshold_price = 5e5;
// What a direct solver costs beside its flops, in such iterations and in such multigrid solves.
constexpr double direct_overhead_iterations = 100;
constexpr double direct_overhead_solves = 4;
// A few milliseconds, which a small matrix may always take.
constexpr double negligible_flops = 2e8;
// With a direct factor, even a rounded or an outdated one, GMRES gains a digit in fewer iterations.
constexpr std::int64_t direct_patience = 10;
// A diagonal entry is weak when another in its row is this many times larger.
constexpr double weak_diagonal_ratio = 1e3;
// Below this many rows, IC(0) is about as fast as multigrid, and less particular.
constexpr GlobalIndex least_multigrid_rows = 100'000;
// Multigrid gains a digit in two to five iterations where it suits the matrix.
constexpr std::int64_t multigrid_patience = 30;
// Up to this many nonzeros, a solve takes about as long as starting the program.
constexpr Offset most_nonzeros_of_small = 100'000;
// A matrix is badly scaled when its rows, or then its columns, differ by more binary places.
constexpr int widest_good_scaling = 6;

struct Traits {
  GlobalIndex rows;
  Offset nonzeros;
  bool hermitian;
  bool positive_diagonal;
  bool negative_diagonal;
  bool weak_diagonal;
  bool suits_multigrid;
  bool diffusive;
  bool dominant;  // so much that a few iterations do

  bool looks_definite() const { return hermitian && (positive_diagonal || negative_diagonal); }
};

// A matrix is diffusive if most rows sum to almost nothing, and few of their other entries have the
// diagonal's sign. The constant is then what smoothing leaves behind.
template <class T>
void classify_rows(const Communicator& comm, const Csr<T>& a, const HostArray<T>& diagonal,
                   Traits& traits) {
  std::int64_t balance = 0;
  bool dominant = true;
  for (LocalIndex row = 0; row < a.rows(); ++row) {
    read_ahead(a.values_of(row).data(), a.length(row));
    double sum = 0;
    double norm = 0;
    for (const T value : a.values_of(row)) {
      sum += real_part(value);
      norm += sum_of_parts(value);
    }
    const double size = sum_of_parts(diagonal[row]);
    balance += std::fabs(sum) <= 0.002 * size && norm <= 2.5 * size ? 1 : -1;
    dominant = dominant && norm <= 1.9 * size;
  }
  traits.diffusive = comm.sum(balance) > 0 && !is_complex<T>;
  traits.dominant = comm.all(dominant);
}

template <class T>
Traits traits_of(const Communicator& comm, const HostMatrix<T>& matrix,
                 const PreconditionerOptions& options) {
  const HostArray<T> diagonal = diagonal_of(matrix);
  const auto everywhere = [&](auto holds) {
    return !first_row_where(comm, matrix.row_layout, [&](LocalIndex row) { return !holds(row); });
  };
  const auto is_strong = [&](LocalIndex row) {
    const double bound = weak_diagonal_ratio * magnitude(diagonal[row]);
    return bound > 0 && std::ranges::all_of(matrix.local.values_of(row),
                                            [&](T value) { return magnitude(value) <= bound; });
  };
  Traits traits{matrix.rows(), comm.sum(matrix.local.nonzeros()), is_hermitian(comm, matrix),
                everywhere([&](LocalIndex row) { return real_part(diagonal[row]) > 0; }),
                everywhere([&](LocalIndex row) { return real_part(diagonal[row]) < 0; })};
  traits.weak_diagonal = !traits.looks_definite() && !everywhere(is_strong);
  if (options.kind != PreconditionerKind::automatic) return traits;
  classify_rows(comm, matrix.local, diagonal, traits);
  traits.suits_multigrid =
      !is_complex<T> && traits.looks_definite() && traits.rows >= least_multigrid_rows &&
      traits.nonzeros > 3 * traits.rows &&  // IC(0) is exact for a tridiagonal matrix
      (options.multigrid.near_nullspace != nullptr || traits.diffusive);
  return traits;
}

std::string reason_from(std::string_view subject, const Traits& traits, bool complex) {
  const std::string_view symmetric = complex ? "Hermitian" : "symmetric";
  if (traits.looks_definite()) {
    return fmt::format("{} is {} with a {} diagonal{}", subject, symmetric,
                       traits.positive_diagonal ? "positive" : "negative",
                       traits.suits_multigrid ? ", large, and looks elliptic" : "");
  }
  return fmt::format("{} is {}{}{}, and its diagonal {}", subject, traits.hermitian ? "" : "not ",
                     symmetric, traits.hermitian ? " but indefinite" : "",
                     traits.weak_diagonal ? "has zero or weak entries" : "is strong");
}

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

// The flops of a direct factorisation that would take as long as iterating is expected to. Its
// analysis is mostly serial, so the largest matrices, which run on many ranks, get none.
double price_of_iterating(const Traits& traits, int columns, bool complex) {
  if (traits.rows + traits.nonzeros > gather_limit) return 0;
  const double nonzeros = static_cast<double>(traits.nonzeros) * (complex ? 4 : 1);
  if (traits.suits_multigrid) {
    return multigrid_price * nonzeros * (columns - direct_overhead_solves);
  }
  if (traits.weak_diagonal) return std::max(threshold_price * nonzeros, negligible_flops);
  // They grow with a mesh's diameter, and faster in structures and waves than in diffusion.
  double iterations =
      (100 + std::sqrt(static_cast<double>(traits.rows)) / 2) * (traits.diffusive ? 1 : 3);
  if (traits.dominant) iterations = 20;
  if (traits.nonzeros <= 3 * traits.rows) iterations = 2;
  const double price = iteration_price * nonzeros * (traits.hermitian ? 1 : 2) *
                       (iterations * columns - direct_overhead_iterations);
  return std::max(price, traits.nonzeros <= most_nonzeros_of_small ? negligible_flops : 0);
}

// Whether a direct factor takes at most so many flops. What it learns stays in the strategy.
template <class T>
bool is_cheap_to_factor(const Communicator& comm, const HostMatrix<T>& matrix,
                        const DirectOptions& budget, double most_flops, const Strategy* last,
                        Strategy& strategy) {
  most_flops = std::min(most_flops, budget.most_flops);
  const std::shared_ptr<const DirectPlan> earlier = last ? last->plan : nullptr;
  strategy.refused_flops = last ? last->refused_flops : 0;
  if (most_flops <= strategy.refused_flops) return false;
  Log silent;
  strategy.plan = plan_direct(comm, matrix, silent, earlier, most_flops);
  strategy.plan_is_fresh = strategy.plan != earlier;
  strategy.refused_flops = strategy.plan ? 0 : most_flops;
  return strategy.plan && strategy.plan->flops() <= most_flops &&
         strategy.plan->nonzeros() <= budget.most_nonzeros;
}

// Solves with the factor and corrects. Where corrections gain too little, GMRES speeds them up.
void add_direct_rungs(std::vector<SolverOptions>& rungs, SolverOptions rung, bool has_own_matrix) {
  DirectOptions& direct = rung.preconditioner.direct;
  direct.finds_rank =
      !has_own_matrix && !direct.mixed_precision && rung.null_space != NullSpaceKind::none;
  rung.thorough = true;
  rung.method = MethodKind::direct;
  if (!has_own_matrix) rungs.push_back(rung);
  rung.method = MethodKind::fgmres;
  rungs.push_back(rung);
}

// For a factor that the user chose, with the method `direct` or `auto`.
std::vector<SolverOptions> rungs_with_factor(SolverOptions options, bool has_own_matrix) {
  std::vector<SolverOptions> rungs;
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

// A coarse and a fine one, as far as the budget allows.
std::vector<PreconditionerOptions> threshold_factorisations(const Traits& traits) {
  const bool may_gather = traits.rows + traits.nonzeros <= gather_limit;
  const double most_fill = std::max(
      budget_fill, std::floor(budget_entries / static_cast<double>(traits.nonzeros + traits.rows)));
  std::vector<PreconditionerOptions> ladder;
  for (const auto& [drop, fill] : {std::pair(1e-3, 10.0), {1e-5, 40.0}}) {
    ladder.push_back({.kind = PreconditionerKind::ilut,
                      .ordering = may_gather ? Ordering::amd : Ordering::natural,
                      .fill = std::min(fill, most_fill),
                      .drop = drop,
                      .equilibrate = !may_gather,
                      .matching = may_gather});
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
  if (traits.looks_definite()) return {{PreconditionerKind::ic0}};
  std::vector<PreconditionerOptions> ladder = threshold_factorisations(traits);
  if (traits.weak_diagonal || traits.nonzeros <= most_nonzeros_of_small) {
    ladder.push_back(budgeted_factor(traits));
    std::ranges::reverse(ladder);
  }
  return ladder;
}

// If the direct factor comes first, these serve where it does not fit in memory.
std::vector<PreconditionerOptions> preconditioners_for(const Traits& traits,
                                                       const SolverOptions& options,
                                                       bool factors_first) {
  if (options.method == MethodKind::cg || options.method == MethodKind::minres) {
    if (!traits.positive_diagonal && !traits.negative_diagonal) return {{PreconditionerKind::none}};
    return {{PreconditionerKind::ic0}};
  }
  if (options.preconditioner_only) return without_probing(traits);
  std::vector<PreconditionerOptions> ladder = threshold_factorisations(traits);
  if (!traits.weak_diagonal) {
    const auto kind = traits.looks_definite() ? PreconditionerKind::ic0 : PreconditionerKind::ilu0;
    ladder.insert(ladder.begin(), {kind});
  }
  if (!factors_first) ladder.insert(ladder.begin() + 1, budgeted_factor(traits));
  return ladder;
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
  if (options.kind == PreconditionerKind::schur) return {MethodKind::fgmres};
  const bool definite = options.kind == PreconditionerKind::none ||
                        (source.looks_definite() && keeps_symmetry(options));
  if (!system.hermitian || !definite) return {MethodKind::gmres, MethodKind::bicgstab};
  if (system.looks_definite()) return {MethodKind::cg, MethodKind::minres, MethodKind::gmres};
  if (options.kind == PreconditionerKind::none) return {MethodKind::minres};
  return {MethodKind::minres, MethodKind::gmres};
}

// Only ilut compares the sizes of entries. Scaling by powers of two changes no other factors.
template <class T>
bool gains_from_equilibration(const Communicator& comm, const HostMatrix<T>& matrix,
                              const PreconditionerOptions& options) {
  if (options.kind != PreconditionerKind::ilut || options.matching) return false;
  const Scales scales = scales_of(comm, matrix, ColumnScales::by_largest_entries);
  const int rows = range_of(comm, scales.rows).spread();
  return std::max(rows, range_of(comm, scales.columns).spread()) > widest_good_scaling;
}

// What the preconditioner must give, or may take for granted, under this rung's method.
SolverOptions fitted_to_method(SolverOptions rung) {
  if (rung.preconditioner.kind == PreconditionerKind::direct) {
    rung.preconditioner.direct.positive = rung.method == MethodKind::minres;
  }
  const bool needs_definite = rung.method == MethodKind::cg || rung.method == MethodKind::minres;
  MultigridOptions& multigrid = rung.preconditioner.multigrid;
  if (rung.preconditioner.kind == PreconditionerKind::schur) {
    rung.preconditioner.schur.definite = needs_definite;
  } else if (rung.preconditioner.kind == PreconditionerKind::amg) {
    multigrid.known_symmetric = needs_definite;
  } else {
    return rung;
  }
  // These two rely on a preconditioner that is linear to the last digits.
  if (rung.method == MethodKind::gmres || rung.method == MethodKind::minres) {
    multigrid.mixed_precision = false;
  }
  return rung;
}

}  // namespace

template <class T>
Strategy choose_strategy(const Communicator& comm, const HostMatrix<T>& matrix,
                         SolverOptions options, int columns,
                         const HostMatrix<T>* preconditioner_matrix, const Strategy* last) {
  require_square("a solve", matrix.rows(), matrix.columns());
  const SolverOptions asked = options;
  const HostMatrix<T>& source = preconditioner_matrix ? *preconditioner_matrix : matrix;
  if (!options.preconditioner.equilibrate) {
    options.preconditioner.equilibrate =
        gains_from_equilibration(comm, source, options.preconditioner);
  }
  const bool choose_method = options.method == MethodKind::automatic;
  const bool choose_preconditioner = options.preconditioner.kind == PreconditionerKind::automatic;
  const bool has_own_matrix = preconditioner_matrix != nullptr;
  if (options.method == MethodKind::direct ||
      (choose_method && options.preconditioner.kind == PreconditionerKind::direct)) {
    return {rungs_with_factor(options, has_own_matrix),
            choose_method ? "the preconditioner is a direct factor" : "", asked};
  }
  if (!choose_method && !choose_preconditioner) return {{fitted_to_method(options)}, "", asked};
  // An unknown outer method may rely on a preconditioner that is linear to the last digits.
  if (choose_method && options.preconditioner_only) {
    options.preconditioner.multigrid.mixed_precision = false;
  }

  const Traits traits = traits_of(comm, source, options.preconditioner);
  const Traits system =
      preconditioner_matrix ? traits_of(comm, matrix, {PreconditionerKind::none}) : traits;
  Strategy strategy{{}, reason_from("the matrix", system, is_complex<T>), asked};
  if (preconditioner_matrix) {
    strategy.reason += "; " + reason_from("the preconditioner's matrix", traits, is_complex<T>);
  }
  const PreconditionerOptions factor = budgeted_factor(traits);
  const bool chooses_all = choose_method && choose_preconditioner && !options.preconditioner_only;
  const bool factors_first =
      chooses_all && !has_own_matrix &&
      is_cheap_to_factor(comm, matrix, factor.direct,
                         price_of_iterating(traits, columns, is_complex<T>), last, strategy);
  if (choose_preconditioner) {
    for (const PreconditionerOptions& preconditioner :
         preconditioners_for(traits, options, factors_first)) {
      if (chooses_all && preconditioner == factor) {
        SolverOptions rung = options;
        rung.preconditioner = factor;
        add_direct_rungs(strategy.rungs, rung, has_own_matrix);
        continue;
      }
      SolverOptions& rung = strategy.rungs.emplace_back(options);
      rung.preconditioner = preconditioner;
      rung.thorough = has_fill(preconditioner.kind) || preconditioner == factor ||
                      traits.nonzeros <= most_nonzeros_of_small;
      if (choose_method) rung.method = method_for(system, preconditioner.kind);
      // A longer basis is far more robust, and may have as much memory as the factors.
      const double affordable = budget_entries / 2 / static_cast<double>(traits.rows + 1) / columns;
      if (choose_method && !rung.restart) {
        rung.restart = static_cast<int>(std::clamp<double>(affordable, default_restart, 100));
      }
    }
  } else {
    for (const MethodKind method : methods_for(system, traits, options.preconditioner)) {
      strategy.rungs.emplace_back(options).method = method;
    }
  }
  // The first rung may have been slow but sure, so it gets what is left of the iterations.
  if (strategy.rungs.size() > 1) strategy.rungs.push_back(SolverOptions(strategy.rungs.front()));
  if (traits.suits_multigrid) {
    SolverOptions first = strategy.rungs.front();
    first.preconditioner = {.kind = PreconditionerKind::amg,
                            .multigrid = options.preconditioner.multigrid};
    strategy.rungs.insert(strategy.rungs.begin(), first);
  }
  if (factors_first) {
    std::vector<SolverOptions> first;
    options.preconditioner = factor;
    add_direct_rungs(first, options, false);
    strategy.rungs.insert(strategy.rungs.begin(), first.begin(), first.end());
    strategy.reason += "; a direct factor should cost less than iterating";
  }
  std::ranges::transform(strategy.rungs, strategy.rungs.begin(), fitted_to_method);
  return strategy;
}

std::size_t rung_with(Strategy& strategy, const PreconditionerOptions& kept) {
  std::vector<SolverOptions>& rungs = strategy.rungs;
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

std::int64_t patience_for(const SolverOptions& rung, const SolverOptions& next, GlobalIndex rows) {
  // Another method does not cure slow multigrid, and would need it set up again.
  if (rung.preconditioner.kind == PreconditionerKind::amg &&
      next.preconditioner.kind != PreconditionerKind::amg) {
    return multigrid_patience;
  }
  if (rung.preconditioner.kind == PreconditionerKind::direct) return direct_patience;
  // Iteration counts on a mesh grow with its diameter. CG is the cheapest, and often dwells on a
  // plateau before it speeds up.
  const auto diameter = static_cast<std::int64_t>(std::sqrt(static_cast<double>(rows)));
  const bool short_recurrence = rung.method == MethodKind::cg || rung.method == MethodKind::minres;
  return (short_recurrence ? 4 : 1) * (100 + diameter / 2);
}

std::string describe(const SolverOptions& rung) {
  const PreconditionerOptions& m = rung.preconditioner;
  std::string details;
  const auto add = [&details](bool applies, const std::string& detail) {
    if (applies) details += (details.empty() ? " (" : ", ") + detail;
  };
  add(m.kind == PreconditionerKind::chebyshev, fmt::format("degree {}", m.degree));
  add(m.kind == PreconditionerKind::ilut, fmt::format("drop {:g}", m.drop));
  add(has_fill(m.kind), fmt::format("fill {:g}", m.fill_or_default()));
  if (m.kind == PreconditionerKind::amg) {
    const MultigridOptions& amg = m.multigrid;
    add(amg.block_size > 1, fmt::format("blocks of {}", amg.block_size.value_or(1)));
    add(amg.aggregation != Aggregation::automatic,
        fmt::format("{} aggregation", name_in(aggregation_names, amg.aggregation)));
    add(amg.cycle != CycleShape::automatic,
        fmt::format("{}-cycle", name_in(cycle_names, amg.cycle)));
    add(amg.sweeps != MultigridOptions().sweeps, fmt::format("sweeps {}", amg.sweeps));
  }
  for (const int field : {0, 1}) {
    const PreconditionerKind kind = m.schur.block(field).kind;
    add(kind != PreconditionerKind::automatic,
        fmt::format("{} {}", field == 0 ? "first" : "second", name_in(preconditioner_names, kind)));
  }
  add(m.kind == PreconditionerKind::direct && m.direct.mixed_precision, "single precision");
  add(m.matching, "matching");
  add(m.equilibrate == true && !m.matching, "equilibrated");
  add(m.ordering != Ordering::natural,
      fmt::format("{} ordering", name_in(ordering_names, m.ordering)));
  add(m.scope == Scope::rank, "by rank");
  if (!details.empty()) details += ")";
  if (rung.method == MethodKind::direct) return "direct" + details;
  return fmt::format(
      "{}{} with {}{}", name_in(method_names, rung.method),
      has_basis(rung.method) ? fmt::format("({})", rung.restart.value_or(default_restart)) : "",
      m.kind == PreconditionerKind::none ? "no preconditioner"
                                         : name_in(preconditioner_names, m.kind),
      details);
}

std::int64_t solver_bytes(const SolverOptions& options, GlobalIndex rows, Offset nonzeros,
                          int columns, std::size_t entry_bytes) {
  const PreconditionerOptions& m = options.preconditioner;
  std::int64_t vectors = options.method == MethodKind::cg ? 8 : 12;
  if (options.method == MethodKind::direct) vectors = 9;
  if (options.accuracy) vectors += 2;
  if (has_basis(options.method)) {
    vectors +=
        options.restart.value_or(default_restart) * (options.method == MethodKind::fgmres ? 2 : 1);
  }
  // The product, and for factors their solves and the copies held while those are made.
  double matrices = 1;
  if (has_fill(m.kind)) {
    matrices +=
        3 * (m.kind == PreconditionerKind::iluk ? 1 + m.fill_or_default() : m.fill_or_default());
  } else if (m.kind == PreconditionerKind::amg || m.kind == PreconditionerKind::schur) {
    matrices += 2;
    vectors += 12;
  } else if (is_factorisation(m.kind) || m.kind == PreconditionerKind::automatic) {
    matrices += 1.2;
  }
  return static_cast<std::int64_t>(matrices * static_cast<double>(nonzeros * (entry_bytes + 2))) +
         vectors * rows * columns * static_cast<std::int64_t>(entry_bytes);
}

#define INSTANTIATE(T)                                                                             \
  template Strategy choose_strategy(const Communicator&, const HostMatrix<T>&, SolverOptions, int, \
                                    const HostMatrix<T>*, const Strategy*);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
