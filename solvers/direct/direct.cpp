#include "solvers/direct/direct.hpp"

#include <limits>

#include "solvers/direct/dealing.hpp"
#include "solvers/direct/front_solve.hpp"
#include "solvers/direct/numeric/factorise.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

// In single precision, rounding is as large as the true pivots of ordinary problems. There a pivot
// is null only if it is as good as zero, and it is replaced by one that an iteration can make up
// for.
template <class F>
PivotRules<F> rules_for(const Device& device, const DirectPlan& plan,
                        const DirectRequest& request) {
  using Limits = std::numeric_limits<Real<F>>;
  const DeviceInfo& info = device.info();
  const DenseKernels<F> dense =
      dense_kernels<F>(choose_simd_target(info.backend == "cpu" ? info.kernels : ""));
  if (!request.detects_singularity || std::is_same_v<Real<F>, float>) {
    return {dense, plan.symmetry, 16 * std::sqrt(Limits::min()), convert<F>(1 / Limits::epsilon())};
  }
  if (request.null_size > 0) return {dense, plan.symmetry, request.null_size, F{}};
  // What rounding leaves of a null pivot grows like a random walk over the rows.
  const double rows = static_cast<double>(plan.analysis.position.size());
  return {dense, plan.symmetry, (16 + 8 * std::sqrt(rows)) * Limits::epsilon(), F{}};
}

template <class F>
double largest_inverse(const LocalFactor& factor) {
  double largest = 0;
  for (const FactorPanel& panel : factor.panels) {
    const F* entries = static_cast<const F*>(panel.entries);
    for (Offset k = panel.inverse_offset(factor.symmetry); k < panel.size(factor.symmetry); ++k) {
      largest = std::max(largest, sum_of_parts(entries[k]));
    }
  }
  return largest;
}

// Takes the answer from the ranks' slots, and scales it. Its transpose brings a right-hand side
// there.
template <class T>
HostMatrix<T> from_slots(const Communicator& comm, const Layout& rows, const DirectPlan& plan,
                         const Slots& slots, std::span<const LocalIndex> front_of,
                         std::span<const double> factors, bool for_rows) {
  std::vector<Layout::Share> shares;
  std::vector<GlobalIndex> starts{0};
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (slots.of_rank[rank] > 0) shares.push_back({starts.back(), rank});
    starts.push_back(starts.back() + slots.of_rank[rank]);
  }
  const Layout slot_layout(starts.back(), shares, comm.rank());
  HostMatrix<T> matrix;
  comm.agree([&] {
    MatrixBuilder<T> builder(rows, slot_layout, rows.local_size());
    rows.for_each([&](LocalIndex local, GlobalIndex index) {
      const LocalIndex position =
          for_rows ? plan.position_of_row(index) : plan.analysis.position[index];
      const LocalIndex number = front_of[position];
      const Front& front = plan.analysis.fronts[number];
      const GlobalIndex slot = starts[BlockOwners(front, number).head()] + slots.of_front[number] +
                               position - front.first;
      const T factor = convert<T>(factors[local]);
      builder.add_row({&slot, 1}, {&factor, 1});
    });
    matrix = builder.finish();
  });
  return matrix;
}

template <class F, class T>
DirectInverse<T> factor_as(Device& device, const HostMatrix<T>& matrix,
                           const std::shared_ptr<const DirectPlan>& plan,
                           const DirectRequest& request) {
  const Communicator& comm = device.comm();
  const PivotScaling scaling = scale_for_pivoting(comm, matrix, *plan);
  const HostArray<LocalIndex> front_of = fronts_of_positions(plan->analysis);
  const Slots slots(plan->analysis.fronts, comm.size());
  Factored factored = factorise(comm, plan->analysis, slots,
                                deal_entries<F>(comm, matrix, *plan, scaling, front_of),
                                rules_for<F>(device, *plan, request), request.progress);
  const FactorTally& tally = factored.tally;
  if (tally.counts.overflowed) {
    throw numerical_error("the direct factorisation overflows\n  scale the matrix{}",
                          std::is_same_v<Real<F>, float> ? ", or use double precision" : "");
  }
  FactorFacts facts{.nonzeros = plan->nonzeros_with(tally.entries),
                    .flops = plan->flops_with(static_cast<double>(tally.multiplications)),
                    .ordering = plan->analysis.ordering,
                    .delayed_pivots = tally.delayed,
                    .null_pivots = tally.counts.signs[2],
                    .matched = plan->is_matched()};
  if (plan->symmetry == FactorSymmetry::hermitian) facts.inertia = tally.counts.signs;

  const double smallest_pivot = 1 / comm.max(largest_inverse<F>(factored.plan.factor));

  const auto side = [&](std::span<const double> factors, bool for_rows) {
    return from_slots<T>(comm, matrix.row_layout, *plan, slots, front_of, factors, for_rows);
  };
  HostMatrix<T> selection = side(scaling.rows, true);
  auto in = make_product(device, transposed(comm, selection, false), request.columns);
  if (plan->symmetry == FactorSymmetry::general) selection = side(scaling.columns, false);
  auto out = make_product(device, selection, request.columns);
  return {make_front_solve<T>(device, std::move(factored.plan), request.columns, std::move(in),
                              std::move(out)),
          std::move(facts), plan, smallest_pivot};
}

}  // namespace

template <class T>
DirectInverse<T> factor_directly(Device& device, const HostMatrix<T>& matrix,
                                 std::shared_ptr<const DirectPlan> plan,
                                 const DirectRequest& request, Log& log) {
  if (!plan || !request.plan_is_fresh) plan = plan_direct(device.comm(), matrix, log, plan);
  const auto factor = request.single_precision ? factor_as<Narrow<T>, T> : factor_as<T, T>;
  return factor(device, matrix, plan, request);
}

#define INSTANTIATE(T)                                                         \
  template DirectInverse<T> factor_directly(Device&, const HostMatrix<T>&,     \
                                            std::shared_ptr<const DirectPlan>, \
                                            const DirectRequest&, Log&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
