#include "solvers/preconditioners/multigrid/amg.hpp"

#include <fmt/ranges.h>

#include <numeric>

#include "solvers/distributed/product.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/coarsening.hpp"
#include "solvers/preconditioners/multigrid/cycle.hpp"
#include "solvers/preconditioners/multigrid/dense_inverse.hpp"
#include "solvers/preconditioners/multigrid/spectrum.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace multigrid {
namespace {

constexpr int most_modes = 32;
constexpr double most_complexity = 6;
// A cycle's rounding error grows as the square root of the condition number, of which the spread
// of the diagonal is a factor.
constexpr double widest_single_spread = 1e8;
// Products with entries below this, against a diagonal near 1, would be subnormal and slow.
constexpr double least_single_entry = 0x1p-70;
// It keeps Jacobi steps stable for eigenvalues in Gershgorin's discs, far off the real axis too.
constexpr double nonsymmetric_weight = 0.8;
// The weight of the Jacobi step that smooths the prolongator, times the largest eigenvalue.
constexpr double prolongator_damping = 1.6;
// `cycle: auto` visits a level twice if it has at most this share of the nonzeros above it.
constexpr double cheap_level_share = 0.2;

// What all levels have in common.
struct Plan {
  Device& device;
  const MultigridOptions& options;
  int columns;
  bool symmetric = false;  // with a diagonal of one sign
  bool single = false;     // the cycle is in single precision, though the solver is not
  double scale = 1;        // the cycle holds this multiple of each level's matrix
  std::vector<LevelSize> levels;
};

template <class T>
HostArray<T> scaled_entries(const Plan& plan, const HostArray<double>& values, double scale) {
  const double least = plan.single ? least_single_entry : 0;
  HostArray<T> entries;
  bool finite = true;
  plan.device.comm().agree([&] {
    entries.resize(values.size());
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double value = scale * values[k];
      finite &= std::fabs(value) <= std::numeric_limits<T>::max();
      entries[k] = static_cast<T>(std::fabs(value) < least ? 0 : value);
    }
  });
  if (!plan.device.comm().all(finite)) throw unsuited("the entries of a level overflow");
  return entries;
}

// A matrix that is moved in gives up its pattern, which saves a copy.
template <class T, class Source>
OperatorPointer<T> product_with(const Plan& plan, Source&& matrix, double scale = 1) {
  if constexpr (std::is_same_v<T, double>) {
    return make_product(plan.device, matrix, plan.columns);
  } else {
    HostMatrix<T> single{matrix.row_layout, matrix.column_layout, {}, matrix.ghosts};
    single.local.values = scaled_entries<T>(plan, matrix.local.values, scale);
    plan.device.comm().agree(
        [&] { static_cast<Pattern&>(single.local) = std::forward<Source>(matrix).local; });
    return make_product(plan.device, single, plan.columns);
  }
}

// `out` (`middle` (`in` x)), where the middle one works under `layout`.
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

// In double precision always, since a rounded inverse need not be definite.
template <class T>
OperatorPointer<T> direct_solve(const Plan& plan, const Matrix& a) {
  const Matrix inverse = dense_inverse(a);
  if (!plan.device.comm().all(std::ranges::all_of(inverse.local.values, is_finite<double>))) {
    throw unsuited("the inverse of its coarsest level overflows");
  }
  OperatorPointer<double> solve = make_product(plan.device, inverse, plan.columns);
  if constexpr (std::is_same_v<T, double>) {
    return solve;
  } else {
    return std::make_unique<InOtherPrecision<T, double>>(plan.device, a.row_layout, plan.columns,
                                                         std::move(solve), 1 / plan.scale);
  }
}

void record_level(Plan& plan, const Matrix& a) {
  plan.levels.push_back({a.rows(), plan.device.comm().sum(a.local.nonzeros()),
                         static_cast<int>(a.row_layout.shares().size())});
  if (a.rows() > most_direct_rows && operator_complexity(plan.levels) > most_complexity) {
    throw unsuited(fmt::format("its first {} levels hold over {:g} times its own nonzeros",
                               plan.levels.size(), most_complexity));
  }
}

// How a level was reached.
struct Descent {
  std::int64_t visits = 1;  // to the level above, in one cycle
  bool smoothed = true;
};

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

// The cycle from this level down. `product` is the level's own, if there is one already.
template <class T>
OperatorPointer<T> build_level(Plan& plan, const Matrix& a, Couplings couplings,
                               const Unknowns& unknowns, Operator<T>* product, Descent descent) {
  Device& device = plan.device;
  const Communicator& comm = device.comm();
  record_level(plan, a);
  if (!couplings.finite) throw unsuited("the entries of a level overflow");
  if (a.rows() <= most_direct_rows) return direct_solve<T>(plan, a);

  typename LevelCycle<T>::Parts parts{.a = product, .twice = is_visited_twice(plan, descent)};
  if (product == nullptr) {
    parts.own_a = product_with<T>(plan, a, plan.scale);
    parts.a = parts.own_a.get();
  }
  double highest = eigenvalue_ceiling;
  {
    const HostArray<T> inverse = scaled_entries<T>(plan, couplings.inverse, 1 / plan.scale);
    comm.agree([&] { parts.inverse_diagonal = Buffer<T>(device, inverse); });
    if (plan.symmetric) {
      highest = eigenvalue_estimate<T>(device, *parts.a, a.row_layout, plan.columns, inverse,
                                       parts.inverse_diagonal.data());
    }
  }
  const int sweeps = plan.options.sweeps;
  parts.weights = plan.symmetric ? chebyshev_weights(highest, sweeps)
                                 : std::vector(sweeps, nonsymmetric_weight);

  const Aggregation aggregation = plan.options.aggregation;
  const Smoothing smoothing{aggregation == Aggregation::plain ? 0 : prolongator_damping / highest,
                            aggregation == Aggregation::automatic && !plan.symmetric};
  if (auto next = coarsen(comm, a, couplings, unknowns, smoothing, plan.levels.size() == 1)) {
    const bool negative = couplings.has_negative_diagonal;
    couplings = Couplings(comm, next->matrix, strength_threshold);
    if (plan.symmetric && next->matrix.rows() > most_direct_rows &&
        (negative ? couplings.has_positive_diagonal : couplings.has_negative_diagonal)) {
      throw unsuited("it is indefinite, as the diagonal of a coarse level shows");
    }
    auto restrict = product_with<T>(plan, std::exchange(next->restrictor, {}));
    auto prolong = product_with<T>(plan, std::exchange(next->prolongator, {}));
    auto below = build_level<T>(plan, next->matrix, std::move(couplings), next->unknowns, nullptr,
                                {descent.visits * (parts.twice ? 2 : 1), next->smoothed});
    parts.correction = between(plan, std::move(restrict), std::move(below), std::move(prolong),
                               next->matrix.row_layout);
  }
  OperatorPointer<T> level;
  comm.agree([&] {
    level = std::make_unique<LevelCycle<T>>(device, a.row_layout, plan.columns, std::move(parts));
  });
  return level;
}

// The identity, from one layout to another.
template <class T>
OperatorPointer<T> mover(const Plan& plan, const Layout& from, const Layout& to) {
  MatrixBuilder<T> builder(to, from, to.local_size());
  const T one = 1;
  to.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
    builder.add_row({&row, 1}, {&one, 1});
  });
  return make_product(plan.device, builder.finish(), plan.columns);
}

Unknowns finest_unknowns(const Communicator& comm, const MultigridOptions& options,
                         const Layout& layout) {
  Unknowns unknowns{options.block_size};
  if (const HostVectors<double>* given = options.near_nullspace) {
    check_near_nullspace_fits(layout.global_size(), given->layout.global_size(), given->columns);
    unknowns.modes = redistribute(comm, *given, layout);
    // They will be squared, and their lengths mean nothing.
    const std::vector<int> exponents = column_exponents(comm, unknowns.modes);
    for (int c = 0; c < given->columns; ++c) {
      const PowerOfTwo scale(-exponents[c]);
      for (double& entry : unknowns.modes.column(c)) entry = scale(entry);
    }
  } else if (options.block_size > 1) {
    unknowns.modes = HostVectors<double>(layout, options.block_size);
    layout.for_each([&](LocalIndex i, GlobalIndex row) {
      unknowns.modes.column(static_cast<int>(row % options.block_size))[i] = 1;
    });
  }
  return unknowns;
}

// `a` is the task's matrix in double precision, under a layout that set-up can work with.
template <class T>
OperatorPointer<T> build_hierarchy(const PreconditionerTask<T>& task, Plan& plan, const Matrix& a) {
  const Communicator& comm = plan.device.comm();
  const Layout& outer = task.matrix.row_layout;
  const Unknowns unknowns = finest_unknowns(comm, plan.options, a.row_layout);
  Couplings couplings(comm, a, strength_threshold);
  if (!is_usable_pivot(static_cast<T>(couplings.smallest_diagonal))) inverse_diagonal(task);
  plan.symmetric = !(couplings.has_positive_diagonal && couplings.has_negative_diagonal) &&
                   (plan.options.known_symmetric || is_hermitian(comm, task.matrix));

  const auto cycle_in = [&]<class C>(Operator<C>* product) {
    auto cycle = build_level<C>(plan, a, std::move(couplings), unknowns, product, {});
    if (a.row_layout == outer) return cycle;
    auto in = mover<C>(plan, outer, a.row_layout);
    auto out = mover<C>(plan, a.row_layout, outer);
    return between(plan, std::move(in), std::move(cycle), std::move(out), a.row_layout);
  };
  if constexpr (std::is_same_v<T, double>) {
    plan.single = plan.options.mixed_precision && a.rows() > most_direct_rows &&
                  couplings.largest_diagonal / widest_single_spread <= couplings.smallest_diagonal;
    if (plan.single) {
      plan.scale = std::ldexp(1.0, -std::ilogb(couplings.largest_diagonal));
      auto cycle = cycle_in(static_cast<Operator<float>*>(nullptr));
      return std::make_unique<InOtherPrecision<T, float>>(plan.device, outer, plan.columns,
                                                          std::move(cycle), plan.scale);
    }
  }
  return cycle_in(a.row_layout == outer ? &task.product() : nullptr);
}

template <class T>
OperatorPointer<T> build_on_contiguous_rows(const PreconditionerTask<T>& task, Plan& plan) {
  const Communicator& comm = plan.device.comm();
  const HostMatrix<T>& given = task.matrix;
  Matrix copy;
  const Matrix* a = &copy;
  if constexpr (std::is_same_v<T, double>) {
    a = &given;
  } else {
    comm.agree([&] {
      copy = {given.row_layout, given.column_layout, {given.local}, given.ghosts};
      copy.local.values.assign(given.local.values.begin(), given.local.values.end());
    });
  }
  if (given.rows() <= most_direct_rows) {
    copy = redistribute(comm, *a, coarse_layout(comm, given.rows(), 0));
    a = &copy;
  } else if (!given.row_layout.contiguous()) {
    copy = redistribute(comm, *a, Layout::even(comm, given.rows()));
    a = &copy;
  }
  return build_hierarchy(task, plan, *a);
}

std::string summary_of(const Plan& plan) {
  std::vector<GlobalIndex> rows(plan.levels.size());
  std::ranges::transform(plan.levels, rows.begin(), &LevelSize::rows);
  return fmt::format("amg has {} level{} of {} rows, and operator complexity {:.2f}{}", rows.size(),
                     rows.size() == 1 ? "" : "s", fmt::join(rows, ", "),
                     operator_complexity(plan.levels),
                     plan.single ? "; its cycle is in single precision" : "");
}

}  // namespace
}  // namespace multigrid

void check_amg_fits(GlobalIndex rows, bool complex, int block_size) {
  if (complex) {
    throw bad_input(
        "amg is for real systems, and this one is complex\n"
        "  leave `solver.preconditioner` out, or try ic0 or ilu0");
  }
  if (rows % block_size == 0) return;
  throw bad_input(
      "`block_size` is {}, which does not divide the matrix's {} rows\n"
      "  give the number of unknowns at each node",
      block_size, rows);
}

void check_near_nullspace_fits(GlobalIndex rows, GlobalIndex its_rows, int its_columns) {
  if (its_rows == rows && its_columns >= 1 && its_columns <= multigrid::most_modes) return;
  throw bad_input(
      "`near_nullspace` is {} x {}\n  give 1 to {} vectors of {} rows, each as one column",
      its_rows, its_columns, multigrid::most_modes, rows);
}

Error complex_near_nullspace() {
  return bad_input("`near_nullspace` is complex\n  give real vectors");
}

double operator_complexity(std::span<const LevelSize> levels) {
  std::int64_t total = 0;
  for (const LevelSize& level : levels) total += level.nonzeros;
  return total == 0 ? 1 : static_cast<double>(total) / static_cast<double>(levels[0].nonzeros);
}

template <class T>
std::unique_ptr<Operator<T>> make_amg(const PreconditionerTask<T>& task) {
  check_amg_fits(task.matrix.rows(), is_complex<T>, task.options.multigrid.block_size);
  std::unique_ptr<Operator<T>> cycle;
  if constexpr (!is_complex<T>) {
    multigrid::Plan plan{task.device, task.options.multigrid, task.columns};
    cycle = multigrid::build_on_contiguous_rows(task, plan);
    task.log.note(multigrid::summary_of(plan));
    if (task.levels != nullptr) *task.levels = std::move(plan.levels);
  }
  return cycle;
}

#define INSTANTIATE(T) template std::unique_ptr<Operator<T>> make_amg(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
