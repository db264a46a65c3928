// Solves with a direct factor, on every back end.

#include "solvers/backend/kernels.hpp"
#include "solvers/backend/local_factor.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/direct/direct.hpp"
#include "solvers/sparse/random.hpp"
#include "tests/solvers/backend/suite.hpp"

namespace echelon::testing {
namespace {

// A multiple of 1/64 between -1 and 1.
double small_number(std::uint64_t stream, std::uint64_t index) {
  return static_cast<double>(random_bits(stream, index) % 127) / 64 - 63.0 / 64;
}

// A grid where each row has one coupling so strong that nothing else passes for a pivot. So pivots
// are paired, and delayed until the partner's front, and under no ordering do entries grow.
WholeMatrix paired_grid(Recipe recipe, bool hermitian) {
  WholeMatrix a = random_grid(recipe, 5);
  for (GlobalIndex i = 0; i < a.size(); ++i) {
    for (auto& [j, value] : a.rows[i]) {
      if (j == i) value = i % 3 == 0 ? small_number(recipe.seed, i) : 0;
      if (j > i && !hermitian) value *= random_bits(i, j) % 2 == 0 ? 0.5 : -1;
    }
    a.rows[i][std::min(i ^ 1, a.size() - 1)] = 256;
  }
  return a;
}

// One front of four panels, the first with a rectangle that blocks share.
WholeMatrix dense_and_dominant(bool symmetric) {
  constexpr GlobalIndex size = 300;
  WholeMatrix a{size, std::vector<std::map<GlobalIndex, Number>>(size)};
  for (GlobalIndex i = 0; i < size; ++i) {
    for (GlobalIndex j = 0; j < i; ++j) {
      a.rows[i][j] = small_number(i, j);
      a.rows[j][i] = symmetric ? small_number(i, j) : small_number(j, i);
    }
    a.rows[i][i] = 64;
  }
  return a;
}

// Returns the number of delayed pivots.
std::int64_t expect_inverse(const ScalarKind& scalar, const WholeMatrix& a,
                            const DirectRequest& request) {
  SCOPED_TRACE(fmt::format("{}, {} columns", scalar.name, request.columns));
  const auto x = random_vectors({1, scalar.complex}, a.size(), request.columns);
  std::vector<WholeVector> b = x;
  for (WholeVector& column : b) column = eigen_product(a, column);
  std::int64_t delayed = 0;
  const auto compute = [&](Device& device, Spread spread) {
    return scalar.visit([&]<class T>(T /*zero*/) {
      const HostMatrix<T> matrix = own_part<T>(device.comm(), a, spread);
      Log log;
      const DirectInverse<T> inverse = factor_directly(device, matrix, nullptr, request, log);
      delayed = inverse.facts.delayed_pivots;
      const HostVectors<T> rhs = own_part<T>(b, matrix.row_layout);
      Vectors<T> y(device, rhs);
      const auto solve = device.repeatable([&] { inverse.op->apply(y, y); });
      solve();
      const Answer unrecorded = answer_of(device.comm(), y.download());
      y.upload(rhs);
      solve();  // as a graph, where there are graphs
      Answer answer = answer_of(device.comm(), y.download());
      EXPECT_EQ(answer.hash, unrecorded.hash);
      return answer;
    });
  };
  const double epsilon = request.single_precision ? every_scalar[1].epsilon : scalar.epsilon;
  const auto check = [&](const Answer& found) {
    for (std::size_t c = 0; c < x.size(); ++c) {
      EXPECT_LT(relative_difference(found.columns[c], x[c]), 100 * epsilon);
    }
  };
  expect_same_bits_everywhere(compute, check, std::span(two_spreads).last(1));
  return delayed;
}

TEST(Fronts, PairedAndDelayedPivotsInEveryScalarType) {
  std::uint64_t seed = 0;
  for (const bool hermitian : {true, false}) {
    for (const ScalarKind& scalar : every_scalar) {
      const WholeMatrix a = paired_grid({++seed, scalar.complex}, hermitian);
      EXPECT_GT(expect_inverse(scalar, a, {.columns = seed % 3 == 0 ? 3 : 1}), 0);
    }
  }
}

TEST(Fronts, ASinglePrecisionFactorBesideDoubleVectors) {
  expect_inverse(real_double, paired_grid({1}, false), {.columns = 2, .single_precision = true});
  expect_inverse(every_scalar[2], paired_grid({2, true}, true), {.single_precision = true});
}

TEST(Fronts, OneOfSeveralPanelsThatRanksShare) {
  expect_inverse(real_double, dense_and_dominant(true), {.columns = 2});
  expect_inverse(every_scalar[1], dense_and_dominant(false), {});
}

// No small matrix delays so many pivots, so the entries are made up. A chain of two tasks, whose
// first has more pivots and more rows below them than a thread block has threads.
TEST(Fronts, APanelOfAnyWidth) {
  constexpr LocalIndex pivots = 300;
  constexpr LocalIndex below = 270;
  constexpr LocalIndex size = pivots + below;
  auto factor = std::make_shared<LocalFactor>();
  factor->symmetry = FactorSymmetry::symmetric;
  factor->tasks = {{0, 0, 0, 0, 0, 0, 1}, {size, below, 1, 0, 1, 1, 2}};
  factor->stage_starts = {0, 2};
  factor->links = {{pivots, below, 0, 0}};
  for (LocalIndex i = below - 1; i >= 0; --i) factor->places.push_back(i);
  factor->panels = {{nullptr, 0, pivots, below, true}, {nullptr, size, 40, below - 40, false}};
  std::vector<double> entries(factor->panels[0].size(factor->symmetry));
  for (std::size_t e = 0; e < entries.size(); ++e) entries[e] = small_number(1, e) / 17;
  for (FactorPanel& panel : factor->panels) panel.entries = entries.data();
  std::vector<double> start(size + below + dot_lanes);
  for (LocalIndex i = 0; i < size; ++i) start[i] = small_number(2, i);

  const auto solve = [&](Device& device) {
    const auto fronts = device.kernels<double>().make_fronts(factor, 1);
    const Buffer<double> w(device, start);
    fronts->forward(0, {w.data(), 0});
    fronts->backward(0, {w.data(), 0});
    return w.download();
  };
  const std::vector<double> expected = solve(*make_cpu_device(alone(), SimdTarget::scalar));
  EXPECT_NE(expected, start);
  for (const DeviceUnderTest& candidate : devices_under_test()) {
    EXPECT_EQ(solve(*candidate.open()), expected) << candidate.name;
  }
}

}  // namespace
}  // namespace echelon::testing
