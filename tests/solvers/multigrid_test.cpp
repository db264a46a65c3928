#include <gtest/gtest.h>

#include <numeric>

#include "solvers/backend/vectors.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/preconditioners/multigrid/aggregation.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/multigrid/galerkin.hpp"
#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/transpose.hpp"
#include "tests/support/eigen_answers.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon::testing {
namespace {

TEST(Multigrid, TheGalerkinProductIsEigens) {
  const WholeMatrix whole_a = random_dominant({3}, 600);
  const WholeMatrix whole_p = random_matrix({4}, 600, 250);
  const auto a = own_part<double>(world(), whole_a, Spread::even);
  const auto p = own_part<double>(world(), whole_p, Spread::even);
  const auto r = transposed(world(), p, false);
  const auto coarse = multigrid::galerkin_product(world(), r, a, p, 1'000'000)
                          .value_or(multigrid::Matrix{r.row_layout, r.row_layout});
  const auto x = random_vectors({5}, 250, 1);
  const auto found = multiply(world(), coarse, own_part<double>(x, coarse.column_layout));
  const auto apx = eigen_product(whole_a, eigen_product(whole_p, x[0]));
  EXPECT_LT(relative_difference(gather(world(), found)[0], eigen_adjoint_product(whole_p, apx)),
            1e-13);
  EXPECT_FALSE(multigrid::galerkin_product(world(), r, a, p, 1000));
}

// Rows point at others that do not point back, so ranks that are no neighbours compete for them.
TEST(Multigrid, AggregatesAreThoseOfOneGreedyPass) {
  constexpr GlobalIndex n = 3000;
  WholeMatrix whole{n, decltype(WholeMatrix::rows)(n)};
  for (GlobalIndex i = 0; i < n; ++i) {
    for (const GlobalIndex j : {(i * i + 7) % n, (i + 1) % n}) whole.rows[i][j] = -1;
    whole.rows[i][i] = 2;
  }
  std::vector<GlobalIndex> taken(n, -1);
  GlobalIndex count = 0;
  for (const auto& row : whole.rows) {
    if (std::ranges::any_of(row, [&](const auto& entry) { return taken[entry.first] >= 0; })) {
      continue;
    }
    for (const auto& entry : row) taken[entry.first] = count;
    ++count;
  }

  const auto a = own_part<double>(world(), whole, Spread::even);
  const auto found = multigrid::aggregate(world(), a, multigrid::Couplings(world(), a, 0.1));
  EXPECT_EQ(found.count, count);
  a.row_layout.for_each([&](LocalIndex i, GlobalIndex row) {
    GlobalIndex expected = taken[row];
    for (const auto& entry : whole.rows[row]) {
      if (expected < 0) expected = taken[entry.first];
    }
    EXPECT_EQ(found.of[i], expected) << "row " << row;
  });
}

std::vector<WholeVector> cycled(const Communicator& comm, Spread spread, const WholeMatrix& whole,
                                const MultigridOptions& multigrid,
                                const std::vector<WholeVector>& r) {
  const auto device = make_cpu_device(comm, available_simd_targets().front());
  const auto a = own_part<double>(comm, whole, spread);
  const auto columns = static_cast<int>(r.size());
  const auto product = make_product(*device, a, columns);
  const PreconditionerOptions options{.kind = PreconditionerKind::amg, .multigrid = multigrid};
  Log log;
  const auto m = make_amg<double>(
      {*device, a, [&]() -> Operator<double>& { return *product; }, options, columns, log});
  const Vectors<double> z(*device, a.row_layout, columns);
  m->apply(Vectors(*device, own_part<double>(r, a.row_layout)), z);
  return gather(comm, z.download());
}

TEST(Multigrid, TheCycleIsSymmetricAndTheSameUnderEveryLayout) {
  const WholeMatrix a = random_grid({2}, 15);
  const auto r = random_vectors({3}, a.size(), 2);
  for (const MultigridOptions& options :
       {MultigridOptions{}, MultigridOptions{.block_size = 3, .mixed_precision = false},
        MultigridOptions{.aggregation = Aggregation::plain, .sweeps = 3}}) {
    const auto z = cycled(alone(), Spread::even, a, options, r);
    for (const Spread spread : every_spread) EXPECT_EQ(cycled(world(), spread, a, options, r), z);
    EXPECT_EQ(cycled(alone(), Spread::even, a, options, {r[1]})[0], z[1]);
    const auto form = [&](int i, int j) {
      return std::inner_product(r[i].begin(), r[i].end(), z[j].begin(), Number{}).real();
    };
    EXPECT_GT(form(0, 0), 0);
    EXPECT_NEAR(form(0, 1), form(1, 0), (options.mixed_precision ? 1e-6 : 1e-13) * form(0, 0));
  }
}

}  // namespace
}  // namespace echelon::testing
