#include "solvers/preconditioners/multigrid/level.hpp"

#include "solvers/direct/direct.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/dense_inverse.hpp"
#include "solvers/preconditioners/multigrid/node_coarsening.hpp"
#include "solvers/preconditioners/multigrid/slivers.hpp"
#include "solvers/preconditioners/multigrid/spectrum.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

constexpr double most_complexity = 6;
// Products with entries below this, against a diagonal near 1, would be subnormal and slow.
constexpr double least_single_entry = 0x1p-70;
// It keeps Jacobi steps stable for eigenvalues in Gershgorin's discs, far off the real axis too.
constexpr double nonsymmetric_weight = 0.8;
// An inverse around slivers is not used if the smoother's eigenvalues then reach this.
constexpr double sliver_ceiling = 5;
// The weight of the Jacobi step that smooths a prolongator for modes, times the largest eigenvalue.
constexpr double prolongator_damping = 1.6;
// `cycle: auto` visits a level twice if it has at most this share of the nonzeros above it.
constexpr double cheap_level_share = 0.2;
// For each nonzero of the finest level, the most that the factor of a coarse level may take: about
// as long as the rest of the set-up, and as the rest of a cycle.
constexpr double most_factor_flops = 5000;
constexpr std::int64_t most_factor_nonzeros = 3;

Rounding rounding_by(const Plan& plan, double scale) {
  return {scale, plan.single ? least_single_entry : 0};
}

template <class T>
void scale_entries(const Plan& plan, const HostArray<double>& values, double scale,
                   HostArray<T>& entries) {
  plan.device.comm().agree([&] { entries.resize(values.size()); });
  if (!plan.device.comm().all(round_entries<T>(rounding_by(plan, scale), values, entries.data()))) {
    throw unsuited("the entries of a level overflow");
  }
}

// For the last level recorded. A matrix that it makes in single precision is left in `rounded`.
template <class T>
std::unique_ptr<MatrixOperator<T>> level_product(const Plan& plan, const Matrix& a,
                                                 HostMatrix<T>& rounded) {
  if constexpr (std::is_same_v<T, double>) {
    return make_product(plan.device, a, plan.columns);
  } else {
    if (plan.levels.size() == 1 && plan.unrounded != nullptr) {
      if (auto product = plan.unrounded->rounded(rounding_by(plan, plan.scale))) return product;
    }
    plan.device.comm().agree([&] {
      rounded = {a.row_layout, a.column_layout, {copy_of(a.local)}, a.ghosts};
    });
    scale_entries(plan, a.local.values, plan.scale, rounded.local.values);
    return make_product(plan.device, rounded, plan.columns);
  }
}

// For P or R, which lends its pattern to save a copy, and is freed unless updates need it.
template <class T>
OperatorPointer<T> transfer_product(const Plan& plan, Matrix& matrix) {
  OperatorPointer<T> product;
  if constexpr (std::is_same_v<T, double>) {
    product = make_product(plan.device, matrix, plan.columns);
  } else {
    HostMatrix<T> rounded{matrix.row_layout, matrix.column_layout, {}, matrix.ghosts};
    scale_entries(plan, matrix.local.values, 1, rounded.local.values);
    std::swap<Pattern>(rounded.local, matrix.local);
    product = make_product(plan.device, rounded, plan.columns);
    std::swap<Pattern>(rounded.local, matrix.local);
  }
  if (!plan.expects_updates) matrix = {};
  return product;
}

// The last level is solved in double precision always, since a rounded inverse need not be
// definite.
template <class T>
OperatorPointer<T> in_cycle_precision(const Plan& plan, const Layout& layout,
                                      OperatorPointer<double> solve) {
  if constexpr (std::is_same_v<T, double>) {
    return solve;
  } else {
    return std::make_unique<InOtherPrecision<T, double>>(plan.device, layout, plan.columns,
                                                         std::move(solve), 1 / plan.scale);
  }
}

// For a small level, one product is faster than a factor's sweeps, above all on a GPU.
OperatorPointer<double> dense_solve(const Plan& plan, const Matrix& a) {
  const Matrix inverse = dense_inverse(a);
  if (!plan.device.comm().all(std::ranges::all_of(inverse.local.values, is_finite<double>))) {
    throw unsuited("the inverse of its coarsest level overflows");
  }
  return make_product(plan.device, inverse, plan.columns);
}

// For a coarse level below which multigrid fails. Null if it would cost too much.
OperatorPointer<double> factored_solve(const Plan& plan, const Matrix& a, std::int64_t visits) {
  const Offset finest = plan.levels.front().nonzeros;
  Log silent;
  const double most_flops = most_factor_flops * static_cast<double>(finest);
  const auto analysed = plan_direct(plan.device.comm(), a, silent, nullptr, most_flops);
  if (!analysed || analysed->flops() > most_flops ||
      visits * analysed->nonzeros() > most_factor_nonzeros * finest)
    return nullptr;
  return factor_directly(plan.device, a, analysed, {.columns = plan.columns, .plan_is_fresh = true},
                         silent)
      .op;
}

// Refuses a level that multigrid cannot serve.
void record_level(Plan& plan, const Matrix& a, const Couplings& couplings) {
  if (plan.symmetric && a.rows() > most_direct_rows &&
      (plan.negative ? couplings.has_positive_diagonal : couplings.has_negative_diagonal)) {
    plan.indefinite = true;
    throw unsuited("it is indefinite, as the diagonal of a coarse level shows");
  }
  plan.levels.push_back({a.rows(), plan.device.comm().sum(a.local.nonzeros()),
                         static_cast<int>(a.row_layout.shares().size())});
  if (a.rows() > most_direct_rows && operator_complexity(plan.levels) > most_complexity) {
    throw unsuited(fmt::format("its first {} levels hold over {:g} times its own nonzeros",
                               plan.levels.size(), most_complexity));
  }
  if (!couplings.finite) throw unsuited("the entries of a level overflow");
}

// For the last level recorded.
bool is_visited_twice(const Plan& plan, Descent descent) {
  if (plan.levels.size() == 1 || plan.options.cycle == CycleShape::v) return false;
  const Offset nonzeros = plan.levels.back().nonzeros;
  // No level may cost more than the finest.
  if (2 * descent.visits * nonzeros > plan.levels.front().nonzeros) return false;
  const auto above = static_cast<double>(plan.levels[plan.levels.size() - 2].nonzeros);
  return plan.options.cycle == CycleShape::w || !descent.smoothed ||
         static_cast<double>(nonzeros) <= cheap_level_share * above;
}

}  // namespace

template <class T>
OperatorPointer<T> between(const Plan& plan, OperatorPointer<T> in, OperatorPointer<T> middle,
                           OperatorPointer<T> out, const Layout& layout) {
  OperatorPointer<T> whole;
  plan.device.comm().agree([&] {
    whole = chain(plan.device, std::move(in), layout, plan.columns, std::move(middle));
    whole = chain(plan.device, std::move(whole), layout, plan.columns, std::move(out));
  });
  return whole;
}

template <class T>
Level<T>::Level(Plan& plan, const Matrix& a, Couplings couplings, const Unknowns& unknowns,
                Operator<T>* product, Descent descent) {
  record_level(plan, a, couplings);
  if (a.rows() <= most_direct_rows) {
    whole_ = in_cycle_precision<T>(plan, a.row_layout, dense_solve(plan, a));
    return;
  }
  const std::size_t depth = plan.levels.size();
  try {
    make_cycle(plan, a, std::move(couplings), unknowns, product, descent);
  } catch (const Error& error) {
    // CG and MINRES have no use for the inverse of an indefinite level.
    const bool is_hopeless = plan.indefinite && plan.options.known_symmetric;
    if (depth == 1 || is_hopeless || error.code() != ExitCode::numerical) throw;
    plan.levels.resize(depth);
    analysis_.reset();
    OperatorPointer<double> solve = factored_solve(plan, a, descent.visits);
    if (!solve) throw;
    whole_ = in_cycle_precision<T>(plan, a.row_layout, std::move(solve));
  }
}

template <class T>
void Level<T>::make_cycle(Plan& plan, const Matrix& a, Couplings couplings,
                          const Unknowns& unknowns, Operator<T>* product, Descent descent) {
  Device& device = plan.device;
  const Communicator& comm = device.comm();
  typename LevelCycle<T>::Parts parts{.a = product, .twice = is_visited_twice(plan, descent)};
  HostMatrix<T> rounded;
  if (product == nullptr) {
    parts.own_a = level_product(plan, a, rounded);
    parts.a = parts.own_a.get();
    if (!plan.expects_updates) rounded = {};
  }
  comm.agree([&] { parts.inverse_diagonal = Buffer<T>(device, a.local.rows()); });
  // Without modes only the smoother would use an estimate, and gains less than that costs.
  if (unknowns.modes.columns == 0) highest_ = eigenvalue_ceiling;
  minds_slivers_ = unknowns.modes.columns == 0 && plan.symmetric && plan.levels.size() == 1;
  weigh_smoother(plan, a, couplings, parts);

  const Aggregation aggregation = plan.options.aggregation;
  const Smoothing smoothing{aggregation == Aggregation::plain ? 0 : prolongator_damping / highest_,
                            aggregation == Aggregation::automatic && !plan.symmetric};
  const Prospects prospects{plan.levels.size() == 1, plan.expects_updates,
                            device.info().least_coarse_rows};
  auto next = unknowns.modes.columns > 0
                  ? coarsen_nodes(comm, a, couplings, unknowns, smoothing, prospects)
                  : coarsen(comm, a, couplings, smoothing, prospects);
  const Descent to_next{descent.visits * (parts.twice ? 2 : 1), next && next->smoothed};
  comm.agree([&] {
    Couplings spent = std::move(couplings);
    if (!plan.expects_updates) return;
    CoarsenedRows coarsened(a, spent);
    analysis_.reset(
        new Analysis{std::move(spent), std::move(coarsened), std::move(rounded), {}, to_next});
  });
  if (next) {
    auto restrict = transfer_product<T>(plan, next->restrictor);
    auto prolong = transfer_product<T>(plan, next->prolongator);
    auto below = std::make_unique<Level>(plan, next->matrix,
                                         Couplings(comm, next->matrix, strength_threshold),
                                         next->unknowns, nullptr, to_next);
    below_ = below.get();
    parts.correction = between<T>(plan, std::move(restrict), std::move(below), std::move(prolong),
                                  next->matrix.row_layout);
    if (analysis_) analysis_->next = std::move(next);
  }
  comm.agree([&] {
    auto cycle =
        std::make_unique<LevelCycle<T>>(device, a.row_layout, plan.columns, std::move(parts));
    cycle_ = cycle.get();
    whole_ = std::move(cycle);
  });
}

template <class T>
void Level<T>::weigh_smoother(const Plan& plan, const Matrix& a, const Couplings& couplings,
                              typename LevelCycle<T>::Parts& parts) {
  HostArray<T> inverse;
  scale_entries(plan, couplings.inverse, 1 / plan.scale, inverse);
  parts.inverse_diagonal.upload(inverse);
  // The ceiling holds for every matrix, so a level that has reached it keeps it.
  if (!plan.symmetric || highest_ == eigenvalue_ceiling) {
    highest_ = eigenvalue_ceiling;
  } else {
    highest_ = eigenvalue_estimate<T>(plan.device, *parts.a, a.row_layout, plan.columns,
                                      {inverse, parts.inverse_diagonal.data()}, eigenvalue_ceiling);
  }
  const int sweeps = plan.options.sweeps;
  parts.weights = plan.symmetric ? chebyshev_weights(highest_, sweeps)
                                 : std::vector(sweeps, nonsymmetric_weight);
  if (!minds_slivers_) return;

  plan.device.synchronize();
  parts.inverse.reset();
  auto matrix = inverse_around_slivers(plan.device.comm(), a, couplings, 1 / plan.scale);
  if (!matrix) return;
  OperatorPointer<T> product = transfer_product<T>(plan, *matrix);
  const double highest = eigenvalue_estimate<T>(plan.device, *parts.a, a.row_layout, plan.columns,
                                                {inverse, nullptr, product.get()}, sliver_ceiling);
  if (highest == sliver_ceiling) return;
  parts.inverse = std::move(product);
  parts.weights = chebyshev_weights(highest, sweeps);
}

template <class T>
const Couplings& Level<T>::measure(const Communicator& comm, const Matrix& a) {
  analysis_->couplings.measure(comm, a, strength_threshold);
  return analysis_->couplings;
}

template <class T>
bool Level<T>::refill(Plan& plan, const Matrix& a) {
  const Communicator& comm = plan.device.comm();
  auto& [couplings, coarsened, rounded, next, to_next] = *analysis_;
  if (!couplings.finite || !coarsened.are_near(comm, a, couplings, plan.levels.empty())) {
    return false;
  }
  record_level(plan, a, couplings);
  typename LevelCycle<T>::Parts& parts = cycle_->parts();
  if constexpr (std::is_same_v<T, double>) {
    if (parts.own_a) parts.own_a->update(a);
  } else if (parts.own_a && rounded.rows() == 0) {
    plan.device.synchronize();
    parts.own_a.reset();
    parts.own_a = level_product(plan, a, rounded);
    parts.a = parts.own_a.get();
  } else if (parts.own_a) {
    scale_entries(plan, a.local.values, plan.scale, rounded.local.values);
    parts.own_a->update(rounded);
  }
  weigh_smoother(plan, a, couplings, parts);
  if (!next) return true;

  const bool has_modes = next->prolongator_blocks != nullptr;
  if (has_modes) refill_coarse_nodes(comm, a, couplings, *next);
  const bool same_pattern = has_modes || refill_coarse_matrix(comm, a, couplings, *next);
  const Matrix& coarse = next->matrix;
  if (below_->analysis_) {
    if (same_pattern) below_->measure(comm, coarse);
    if (same_pattern && below_->refill(plan, coarse)) return true;
    plan.recoarsened = true;
  }
  below_->analysis_.reset();
  below_->whole_.reset();
  *below_ = Level(plan, coarse, Couplings(comm, coarse, strength_threshold), next->unknowns,
                  nullptr, to_next);
  return true;
}

#define INSTANTIATE(T)                                                                     \
  template class Level<T>;                                                                 \
  template OperatorPointer<T> between(const Plan&, OperatorPointer<T>, OperatorPointer<T>, \
                                      OperatorPointer<T>, const Layout&);
INSTANTIATE(float)
INSTANTIATE(double)
#undef INSTANTIATE

}  // namespace echelon::multigrid
