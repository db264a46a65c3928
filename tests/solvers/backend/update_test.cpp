// New values in one pattern, on every back end.

#include "solvers/distributed/product.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/solver.hpp"
#include "solvers/sparse/random.hpp"
#include "tests/solvers/backend/suite.hpp"

namespace echelon::testing {
namespace {

// Couplings shrink by up to three eighths, symmetrically, so dominance is kept.
WholeMatrix with_other_values(WholeMatrix a) {
  for (GlobalIndex i = 0; i < a.size(); ++i) {
    for (auto& [j, value] : a.rows[i]) {
      if (i != j) value *= 1 - static_cast<double>(random_bits(i + j, i * j) % 4) / 8;
    }
  }
  return a;
}

TEST(Update, ProductsAndTriangularSolvesTakeNewValues) {
  for (const ScalarKind& scalar : {every_scalar[0], every_scalar[3]}) {
    for (const auto side : {std::optional<Triangle>(), std::optional(Triangle::upper)}) {
      const Recipe recipe{3, scalar.complex};
      const WholeMatrix first =
          side ? random_triangle(recipe, 200, *side) : random_matrix(recipe, 200, 200);
      const WholeMatrix next = with_other_values(first);
      const auto x = random_vectors(recipe, 200, 1);
      const auto compute = [&](Device& device, Spread spread) {
        return scalar.visit([&]<class T>(T /*zero*/) {
          const auto a = own_part<T>(device.comm(), first, spread);
          const auto op =
              side ? make_triangular_solve(device, a, *side, 1) : make_product(device, a, 1);
          op->update(own_part<T>(device.comm(), next, spread));
          const Vectors<T> y(device, a.row_layout, 1);
          op->apply(Vectors(device, own_part<T>(x, a.column_layout)), y);
          return answer_of(device.comm(), y.download());
        });
      };
      const WholeVector expected =
          side ? eigen_triangular_solve(next, *side, x[0]) : eigen_product(next, x[0]);
      const auto check = [&](const Answer& y) {
        EXPECT_LT(relative_difference(y.columns[0], expected), 100 * scalar.epsilon);
      };
      expect_same_bits_everywhere(compute, check, two_spreads);
    }
  }
}

// A back end need not offer it, but it must then be what a set-up of the rounded entries gives.
TEST(Update, ARoundedProductIsThatOfTheRoundedEntries) {
  const WholeMatrix whole = random_matrix({}, 200, 200);
  for (const DeviceUnderTest& candidate : devices_under_test()) {
    const auto device = candidate.open();
    const auto a = own_part<double>(world(), whole, Spread::even);
    const auto product = make_product(*device, a, 1);
    const Rounding how{1.0 / 3, 0.1};
    EXPECT_EQ(product->rounded({1e300}), nullptr);
    const auto rounded = product->rounded(how);
    if (!rounded) continue;
    auto single = own_part<float>(world(), whole, Spread::even);
    round_entries<float>(how, a.local.values, single.local.values.data());
    const Vectors<float> x(*device, own_part<float>(random_vectors({}, 200, 1), a.column_layout));
    const Vectors<float> y(*device, a.row_layout, 2);
    rounded->apply(x, y);
    make_product(*device, single, 1)->apply(x, y.view().from(1));
    const std::vector<WholeVector> both = gather(world(), y.download());
    EXPECT_EQ(both[0], both[1]);
  }
}

// A solve comes first, so that recorded work and lazily made copies exist and must be renewed.
TEST(Update, SolvesFindTheNewAnswer) {
  const WholeMatrix first = random_grid({}, 7);
  const WholeMatrix next = with_other_values(first);
  const auto x = random_vectors({}, first.size(), 1);
  const std::vector<WholeVector> b{eigen_product(next, x[0])};
  for (const auto& [kind, keep] : {std::pair(PreconditionerKind::ic0, false),
                                   {PreconditionerKind::amg, false},
                                   {PreconditionerKind::chebyshev, true}}) {
    SCOPED_TRACE(name_in(preconditioner_names, kind));
    const SolverOptions options{
        .method = MethodKind::cg, .preconditioner = {kind}, .accuracy = 1e-6};
    const auto compute = [&, keep = keep](Device& device, Spread spread) {
      auto a = own_part<double>(device.comm(), first, spread);
      const auto rhs = own_part<double>(b, a.row_layout);
      Log log;
      SolveObserver nobody;
      SolverOptions brief = options;
      brief.rtol = 0.1;
      brief.max_iterations = 2;
      Solver<double> solver(device, a, brief, 1, log, {.expects_updates = true});
      solver.solve(rhs, nullptr, nobody);
      solver.set_stopping(options);
      a = own_part<double>(device.comm(), next, spread);
      solver.update(a, {}, keep);
      EXPECT_EQ(solver.solve(rhs, nullptr, nobody).status, SolveStatus::converged);
      return answer_of(device.comm(), solver.solution());
    };
    const auto check = [&](const Answer& found) {
      EXPECT_LT(relative_difference(found.columns[0], x[0]), 1e-6);
    };
    expect_same_bits_everywhere(compute, check, two_spreads);
  }
}

}  // namespace
}  // namespace echelon::testing
