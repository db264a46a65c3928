// The factorisation by itself, with no iteration to make up for it.
#include "solvers/direct/direct.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/threads.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/direct/numeric/schedule.hpp"
#include "tests/support/eigen_answers.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon::testing {
namespace {

enum class Shape { definite, indefinite, saddle, general, shuffled, reducible };

// Values are small multiples of 1/64, so that sums of them are exact in any precision.
class MatrixMaker {
 public:
  MatrixMaker(std::uint64_t seed, bool complex, FactorSymmetry symmetry)
      : random_(seed), complex_(complex), symmetry_(symmetry) {}

  // Neighbours on a square grid, and `far` random couplings for each row, which make fronts large.
  WholeMatrix make(Shape shape, GlobalIndex side, int far) {
    const GlobalIndex size = side * side;
    WholeMatrix a{size, std::vector<std::map<GlobalIndex, Number>>(size)};
    const auto is_multiplier = [&](GlobalIndex i) { return shape == Shape::saddle && i % 3 == 0; };
    for (GlobalIndex i = 0; i < size; ++i) {
      std::vector<GlobalIndex> others{i + 1, i + side};
      for (int k = 0; k < far; ++k) others.push_back(below(size));
      for (const GlobalIndex j : others) {
        if (j == i || j >= size || (is_multiplier(i) && is_multiplier(j))) continue;
        const Number value = a.rows[i][j] = entry();
        if (shape == Shape::reducible && i / 50 != j / 50) {
          if (i < j) a.rows[i].erase(j);
        } else if (symmetry_ != FactorSymmetry::general || shape != Shape::shuffled) {
          a.rows[j][i] = mirror(value);
        }
      }
    }
    for (GlobalIndex i = 0; i < size; ++i) {
      double sum = 1;
      for (const auto& [j, value] : a.rows[i])
        sum += std::abs(value.real()) + std::abs(value.imag());
      const bool weak = shape == Shape::indefinite || shape == Shape::general;
      if (!is_multiplier(i)) a.rows[i][i] = weak ? (below(3) == 0 ? 0 : part()) : sum;
    }
    if (shape == Shape::shuffled) std::shuffle(a.rows.begin(), a.rows.end(), random_);
    return a;
  }

 private:
  GlobalIndex below(GlobalIndex end) { return static_cast<GlobalIndex>(random_() % end); }
  double part() { return static_cast<double>(16 + below(48)) / (below(2) == 0 ? 64 : -64); }
  Number entry() {
    const double real = part();
    return {real, complex_ ? part() : 0};
  }
  Number mirror(Number value) {
    if (symmetry_ == FactorSymmetry::general) return entry();
    return symmetry_ == FactorSymmetry::hermitian ? std::conj(value) : value;
  }

  std::mt19937_64 random_;
  bool complex_;
  FactorSymmetry symmetry_;
};

struct Solved {
  std::vector<WholeVector> x;
  FactorFacts facts;
};

template <class T>
Solved solve_directly(const Communicator& comm, SimdTarget target, const WholeMatrix& a,
                      const std::vector<WholeVector>& b, Spread spread,
                      DirectRequest request = {}) {
  const auto device = make_cpu_device(comm, target);
  const HostMatrix<T> matrix = own_part<T>(comm, a, spread);
  request.columns = static_cast<int>(b.size());
  Log log;
  const DirectInverse<T> inverse = factor_directly(*device, matrix, nullptr, request, log);
  const Vectors<T> in(*device, own_part<T>(b, matrix.row_layout));
  const Vectors<T> out(*device, matrix.row_layout, request.columns);
  for (int repeat = 0; repeat < 2; ++repeat) inverse.op->apply(in, out);
  return {gather(comm, out.download()), inverse.facts};
}

// Solves on all ranks, and checks that one rank gets the same with other kernels.
template <class T>
Solved solve_twice(const WholeMatrix& a, const std::vector<WholeVector>& b, std::uint64_t seed,
                   const DirectRequest& request = {}) {
  const std::vector<SimdTarget> targets = available_simd_targets();
  Solved shared =
      solve_directly<T>(world(), targets.front(), a, b, every_spread[seed % 4], request);
  if (static_cast<int>(seed % world().size()) != world().rank()) return shared;
  const SimdTarget other = targets[(seed / 2 + 1) % targets.size()];
  const Solved single = solve_directly<T>(alone(), other, a, b, Spread::even, request);
  EXPECT_TRUE(shared.x == single.x) << name_of(other);
  EXPECT_EQ(shared.facts.nonzeros, single.facts.nonzeros);
  EXPECT_EQ(shared.facts.flops, single.facts.flops);
  EXPECT_EQ(shared.facts.delayed_pivots, single.facts.delayed_pivots);
  EXPECT_EQ(shared.facts.inertia, single.facts.inertia);
  return shared;
}

template <class T>
FactorFacts expect_known_answer(const WholeMatrix& a, std::uint64_t seed, double tolerance,
                                const DirectRequest& request = {}) {
  const std::vector<WholeVector> x = random_vectors({seed, is_complex<T>}, a.size(), 1 + seed % 3);
  std::vector<WholeVector> b = x;
  for (WholeVector& column : b) column = eigen_product(a, column);
  const Solved solved = solve_twice<T>(a, b, seed, request);
  for (std::size_t c = 0; c < x.size(); ++c)
    EXPECT_LT(relative_difference(solved.x[c], x[c]), tolerance);
  EXPECT_EQ(solved.facts.null_pivots, 0);
  return solved.facts;
}

constexpr std::array symmetric_shapes{Shape::definite, Shape::indefinite, Shape::saddle};
constexpr std::array general_shapes{Shape::general, Shape::saddle, Shape::shuffled,
                                    Shape::reducible};

TEST(Direct, RealSymmetricMatrices) {
  std::int64_t delayed = 0;
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    MatrixMaker maker(seed, false, FactorSymmetry::hermitian);
    const WholeMatrix a =
        maker.make(symmetric_shapes[seed % 3], 14 + 2 * seed, seed % 2 == 0 ? 0 : 2);
    const FactorFacts facts = expect_known_answer<double>(a, seed, 1e-7);
    delayed += facts.delayed_pivots;
    if (a.size() < 600) {
      EXPECT_EQ(facts.inertia, eigen_inertia(a));
    }
  }
  EXPECT_GT(delayed, 0);
}

TEST(Direct, RealGeneralMatrices) {
  std::int64_t delayed = 0;
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    MatrixMaker maker(seed, false, FactorSymmetry::general);
    const Shape shape = general_shapes[seed % 4];
    const FactorFacts facts =
        expect_known_answer<double>(maker.make(shape, 12 + 2 * seed, seed % 3), seed, 1e-7);
    delayed += facts.delayed_pivots;
    EXPECT_EQ(facts.matched, shape == Shape::shuffled);
    EXPECT_FALSE(facts.inertia);
  }
  EXPECT_GT(delayed, 0);
}

TEST(Direct, ComplexMatricesOfEachSymmetry) {
  std::uint64_t seed = 0;
  for (const FactorSymmetry symmetry :
       {FactorSymmetry::hermitian, FactorSymmetry::symmetric, FactorSymmetry::general}) {
    for (const Shape shape : symmetric_shapes) {
      SCOPED_TRACE(++seed);
      const WholeMatrix a =
          MatrixMaker(seed, true, symmetry).make(shape, shape == Shape::saddle ? 15 : 24, 2);
      const FactorFacts facts = expect_known_answer<Complex64>(a, seed, 1e-8);
      EXPECT_EQ(facts.inertia.has_value(), symmetry == FactorSymmetry::hermitian);
      if (facts.inertia && shape == Shape::saddle) {
        EXPECT_EQ(facts.inertia, eigen_inertia(a));
      }
    }
  }
}

// Both shapes are diagonally dominant in some order, so the error is that of rounding alone.
TEST(Direct, SinglePrecisionVectorsOrFactors) {
  std::uint64_t seed = 0;
  for (const auto& [symmetry, shape] : {std::pair(FactorSymmetry::hermitian, Shape::definite),
                                        std::pair(FactorSymmetry::general, Shape::shuffled)}) {
    const WholeMatrix real = MatrixMaker(seed, false, symmetry).make(shape, 25, 1);
    const WholeMatrix complex = MatrixMaker(seed, true, symmetry).make(shape, 21, 1);
    expect_known_answer<float>(real, ++seed, 1e-5);
    expect_known_answer<Complex32>(complex, ++seed, 1e-5);
    expect_known_answer<double>(real, ++seed, 1e-5, {.single_precision = true});
    expect_known_answer<Complex64>(complex, ++seed, 1e-5, {.single_precision = true});
  }
}

// The partner of each pivot is in another panel, so columns pass through several.
TEST(Direct, ADenseMatrixWhosePivotsAreFarApart) {
  constexpr GlobalIndex size = 330;
  for (const bool symmetric : {true, false}) {
    std::mt19937_64 random(symmetric ? 1 : 2);
    WholeMatrix a{size, std::vector<std::map<GlobalIndex, Number>>(size)};
    for (GlobalIndex i = 0; i < size; ++i) {
      for (GlobalIndex j = 0; j <= i; ++j) {
        const double value = i + j + 1 == size ? 1 : static_cast<double>(random() % 7) / 8192;
        a.rows[i][j] = value;
        a.rows[j][i] = symmetric ? value : -value;
      }
    }
    expect_known_answer<float>(a, 3, 1e-4);
    const FactorFacts facts = expect_known_answer<double>(a, symmetric ? 1 : 2, 1e-12);
    if (symmetric) {
      EXPECT_EQ(facts.inertia, (std::array<std::int64_t, 3>{size / 2, size / 2, 0}));
    }
  }
}

TEST(Direct, RowsAndColumnsInAnyUnits) {
  for (std::uint64_t seed = 0; seed < 9; ++seed) {
    SCOPED_TRACE(seed);
    const bool symmetric = seed == 0;
    WholeMatrix a =
        MatrixMaker(seed, false, symmetric ? FactorSymmetry::hermitian : FactorSymmetry::general)
            .make(symmetric ? Shape::definite : general_shapes[seed % 4], 20, 1);
    std::mt19937_64 random(seed);
    std::vector<double> rows(a.size());
    std::vector<double> columns(a.size());
    for (GlobalIndex i = 0; i < a.size(); ++i) {
      rows[i] = std::ldexp(1.0, static_cast<int>(random() % 200) - 100);
      columns[i] = symmetric ? rows[i] : std::ldexp(1.0, static_cast<int>(random() % 200) - 100);
    }
    const WholeVector x = random_vectors({seed}, a.size(), 1)[0];
    WholeVector b = eigen_product(a, x);
    for (GlobalIndex i = 0; i < a.size(); ++i) {
      b[i] *= rows[i];
      for (auto& [j, value] : a.rows[i]) value *= rows[i] * columns[j];
    }
    Solved solved = solve_twice<double>(a, {b}, seed);
    for (GlobalIndex i = 0; i < a.size(); ++i) solved.x[0][i] *= columns[i];
    EXPECT_LT(relative_difference(solved.x[0], x), 1e-9);
    EXPECT_EQ(solved.facts.null_pivots, 0);
  }
}

// Some unknowns become sums of two others, in the rows and in the columns, and one is left out.
void add_dependent_unknowns(WholeMatrix& a, GlobalIndex nullity) {
  const GlobalIndex regular = a.size();
  a.rows.resize(a.columns += nullity);
  for (GlobalIndex extra = regular; extra + 1 < a.size(); ++extra) {
    const std::array<GlobalIndex, 2> parts{extra * 37 % regular, extra * 101 % regular};
    for (const GlobalIndex part : parts) {
      for (const auto& [j, value] : a.rows[part]) a.rows[extra][j] += value;
    }
    for (auto& row : a.rows) {
      for (const GlobalIndex part : parts) {
        if (row.contains(part)) row[extra] += row[part];
      }
    }
  }
}

TEST(Direct, SingularMatricesAreToldAndSolved) {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    const FactorSymmetry symmetry =
        seed % 2 == 0 ? FactorSymmetry::hermitian : FactorSymmetry::general;
    WholeMatrix a = MatrixMaker(seed, false, symmetry)
                        .make(seed < 4 ? Shape::definite : Shape::saddle, 22, seed / 2 % 2);
    const auto nullity = static_cast<GlobalIndex>(2 + seed);
    add_dependent_unknowns(a, nullity);
    const WholeVector b = eigen_product(a, random_vectors({seed}, a.size(), 1)[0]);
    const Solved solved = solve_twice<double>(a, {b}, seed);
    EXPECT_EQ(solved.facts.null_pivots, nullity);
    EXPECT_LT(relative_difference(eigen_product(a, solved.x[0]), b), 1e-10);
  }
}

TEST(Direct, APlanServesNewValuesUnlessTheirUnitsHaveChanged) {
  const auto device = make_cpu_device(world(), available_simd_targets().front());
  WholeMatrix a = MatrixMaker(1, false, FactorSymmetry::general).make(Shape::shuffled, 20, 1);
  Log log;
  const auto factor_with = [&](const std::shared_ptr<const DirectPlan>& plan, double scale) {
    for (auto& row : a.rows) {
      for (auto& [j, value] : row) value *= j % 5 == 0 ? scale : 1;
    }
    return factor_directly(*device, own_part<double>(world(), a, Spread::dealt), plan, {}, log);
  };
  const auto first = factor_with(nullptr, 0x1p-100).plan;
  EXPECT_EQ(factor_with(first, 1.25).plan, first);
  const DirectInverse<double> rescaled = factor_with(first, 0x1p100);
  EXPECT_NE(rescaled.plan, first);
  EXPECT_EQ(rescaled.facts.null_pivots, 0);
}

TEST(Direct, TinyMatrices) {
  expect_known_answer<double>(from_dense({{-4}}), 0, 1e-15);
  expect_known_answer<double>(from_dense({{0, 2}, {2, 0}}), 1, 1e-15);
  expect_known_answer<double>(from_dense({{0, 0, 1}, {2, 0, 0}, {0, 4, 0}}), 2, 1e-15);
}

// A lone rank tries each number of threads. Several ranks have different numbers in one run.
template <class T>
FactorFacts expect_same_on_any_threads(const WholeMatrix& a, std::uint64_t seed,
                                       const DirectRequest& request = {}) {
  std::vector<WholeVector> b = random_vectors({seed, is_complex<T>}, a.size(), 1 + seed % 2);
  for (WholeVector& column : b) column = eigen_product(a, column);
  const std::vector<SimdTarget> targets = available_simd_targets();
  std::optional<Solved> serial;
  if (world().is_root()) {
    serial = solve_directly<T>(alone(), targets.front(), a, b, Spread::even, request);
    EXPECT_LT(relative_difference(eigen_product(a, serial->x[0]), b[0]),
              request.single_precision ? 1e-5 : 1e-8);
  }
  constexpr std::array counts{2, 3, 8};
  FactorFacts facts;
  for (std::size_t turn = 0; turn < (world().size() == 1 ? counts.size() : 1); ++turn) {
    const int threads = counts[(seed + turn + world().rank()) % counts.size()];
    const ThreadScope scope({threads});
    const SimdTarget target = targets[turn % 2 == 1 && targets.size() > 2 ? 1 : 0];
    const Solved threaded =
        solve_directly<T>(world(), target, a, b, every_spread[seed % 3], request);
    facts = threaded.facts;
    if (!serial) continue;
    SCOPED_TRACE(fmt::format("{} threads, {}", threads, name_of(target)));
    EXPECT_TRUE(threaded.x == serial->x);
    EXPECT_EQ(facts.nonzeros, serial->facts.nonzeros);
    EXPECT_EQ(facts.flops, serial->facts.flops);
    EXPECT_EQ(facts.delayed_pivots, serial->facts.delayed_pivots);
    EXPECT_EQ(facts.inertia, serial->facts.inertia);
  }
  return facts;
}

class DirectThreads : public ::testing::Test {
 protected:
  void SetUp() override {
    if (world().size() > 5) GTEST_SKIP() << "so many threads would only wait for cores";
  }

  // Many small branches, under a front of several blocks.
  static WholeMatrix tangle(Shape shape, FactorSymmetry symmetry, bool complex = false) {
    return MatrixMaker(1, complex, symmetry).make(shape, 40, 1);
  }
  // Deep branches, and enough rows for threads to share the passes over them.
  static WholeMatrix plane(Shape shape, FactorSymmetry symmetry) {
    return MatrixMaker(1, false, symmetry).make(shape, 125, 0);
  }
};

TEST_F(DirectThreads, DefiniteMatrices) {
  expect_same_on_any_threads<double>(plane(Shape::definite, FactorSymmetry::hermitian), 0);
  expect_same_on_any_threads<double>(tangle(Shape::definite, FactorSymmetry::hermitian), 1,
                                     {.single_precision = true});
}

TEST_F(DirectThreads, DelayedPivots) {
  const WholeMatrix a = tangle(Shape::indefinite, FactorSymmetry::hermitian);
  EXPECT_GT(expect_same_on_any_threads<double>(a, 2).delayed_pivots, 0);
}

TEST_F(DirectThreads, UnsymmetricMatrices) {
  const WholeMatrix a = tangle(Shape::general, FactorSymmetry::general);
  EXPECT_GT(expect_same_on_any_threads<double>(a, 3).delayed_pivots, 0);
  expect_same_on_any_threads<double>(plane(Shape::reducible, FactorSymmetry::general), 4);
}

TEST_F(DirectThreads, ASingularMatrix) {
  WholeMatrix a = tangle(Shape::definite, FactorSymmetry::hermitian);
  add_dependent_unknowns(a, 4);
  EXPECT_EQ(expect_same_on_any_threads<double>(a, 5).null_pivots, 4);
}

TEST_F(DirectThreads, ComplexMatrices) {
  expect_same_on_any_threads<Complex64>(tangle(Shape::saddle, FactorSymmetry::hermitian, true), 6);
  expect_same_on_any_threads<Complex64>(tangle(Shape::definite, FactorSymmetry::general, true), 7);
}

TEST_F(DirectThreads, BranchesAreWholeSubtreesAndHaveMuchOfTheWork) {
  Log log;
  const auto a =
      own_part<double>(alone(), plane(Shape::definite, FactorSymmetry::hermitian), Spread::even);
  const auto plan = plan_direct(alone(), a, log);
  const std::vector<Front>& fronts = plan->analysis.fronts;
  double all_work = 0;
  for (const Front& front : fronts) all_work += work_of(front);
  for (const int threads : {2, 3, 4}) {
    const Branches branches = branches_of(fronts, fronts_in_turn(fronts, 0), threads);
    EXPECT_GE(std::ssize(branches.ascending), threads);
    std::vector<LocalIndex> first_of_branch(fronts.size(), -1);
    double work = 0;
    for (const Branch& branch : branches.ascending) {
      std::fill(&first_of_branch[branch.first], &first_of_branch[branch.end - 1] + 1, branch.first);
      work += branch.work;
    }
    EXPECT_GT(work, all_work / 2);
    for (std::size_t k = 0; k < fronts.size(); ++k) {
      const LocalIndex above = fronts[k].parent < 0 ? -1 : first_of_branch[fronts[k].parent];
      EXPECT_TRUE(above < 0 || above == first_of_branch[k]);
    }
  }
  EXPECT_GT(direct_peak_bytes(*plan, 1, 8, 16)[0], direct_peak_bytes(*plan, 1, 8, 1)[0]);
}

}  // namespace
}  // namespace echelon::testing
