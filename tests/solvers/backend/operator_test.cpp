#include <gmock/gmock.h>

#include <bit>

#include "base/threads.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/sparse/summation_order.hpp"
#include "tests/solvers/backend/suite.hpp"

namespace echelon::testing {
namespace {

// Applies the product, or the solve if a side is given, twice: analysis must serve any number.
Computation applying(const ScalarKind& scalar, const WholeMatrix& whole,
                     const std::vector<WholeVector>& input, std::optional<Triangle> side = {},
                     std::span<const GlobalIndex> blocks = {}) {
  return [&, side, blocks](Device& device, Spread spread) {
    return scalar.visit([&]<class T>(T /*zero*/) {
      const HostMatrix<T> a = own_part<T>(device.comm(), whole, spread);
      const auto columns = static_cast<int>(input.size());
      const auto op = side ? make_triangular_solve(device, a, *side, columns, blocks)
                           : make_product(device, a, columns);
      Vectors<T> x(device, a.column_layout, columns);
      const Vectors<T> y(device, a.row_layout, columns);
      op->apply(x, y);
      x.upload(own_part<T>(input, a.column_layout));
      op->apply(x, y);
      device.synchronize();  // an emulated device sends only while its rank waits for it
      return answer_of(device.comm(), y.download());
    });
  };
}

void expect_product(const ScalarKind& scalar, const WholeMatrix& a,
                    const std::vector<WholeVector>& x, std::span<const Spread> spreads,
                    double roundings = 8) {
  const auto check = [&](const Answer& y) {
    for (std::size_t c = 0; c < x.size(); ++c) {
      EXPECT_LT(relative_difference(y.columns[c], eigen_product(a, x[c])),
                roundings * scalar.epsilon);
    }
  };
  expect_same_bits_everywhere(applying(scalar, a, x), check, spreads);
}

void expect_solve(const ScalarKind& scalar, const WholeMatrix& a, Triangle side,
                  const std::vector<WholeVector>& b, std::span<const Spread> spreads,
                  std::span<const GlobalIndex> blocks = {}) {
  const auto check = [&](const Answer& x) {
    for (std::size_t c = 0; c < b.size(); ++c) {
      EXPECT_LT(relative_difference(x.columns[c], eigen_triangular_solve(a, side, b[c])),
                8 * scalar.epsilon);
    }
  };
  expect_same_bits_everywhere(applying(scalar, a, b, side, blocks), check, spreads);
}

TEST(Product, MatchesEigenOnRandomMatrices) {
  constexpr std::pair<GlobalIndex, GlobalIndex> shapes[] = {
      {1, 1}, {3, 3}, {2, 400}, {300, 7}, {90, 90}, {700, 500}, {1300, 1300}};
  std::uint64_t seed = 0;
  for (const ScalarKind& scalar : every_scalar) {
    for (const auto& [rows, columns] : shapes) {
      const Recipe recipe{++seed, scalar.complex};
      SCOPED_TRACE(fmt::format("{}, {} x {}, seed {}", scalar.name, rows, columns, seed));
      expect_product(scalar, random_matrix(recipe, rows, columns),
                     random_vectors(recipe, columns, seed % 3 == 0 ? 3 : 1), every_spread);
    }
  }
}

TEST(Product, ReachesColumnsBeyondSixteenBits) {
  expect_product(real_double, random_matrix({}, 600, 400'000), random_vectors({}, 400'000, 1),
                 two_spreads);
}

TEST(Product, MatchesEigenOnAGrid) {
  expect_product(real_double, random_grid({}, 13), random_vectors({}, 13 * 13 * 13, 2),
                 two_spreads);
}

// On threads, since each lays out some of the rows, and their parts are then joined.
TEST(Product, TakesRowsOfSeveralChunksAndRowsThatShareColumns) {
  const ThreadScope threads({3});
  constexpr GlobalIndex rows = 900;
  constexpr GlobalIndex columns = 3 * row_chunk + 5;
  for (const ScalarKind& scalar : {every_scalar[0], every_scalar[3]}) {
    const Recipe recipe{7, scalar.complex};
    WholeMatrix a = random_matrix(recipe, rows, columns);
    const auto values = random_vectors(recipe, columns, 2);
    for (GlobalIndex i = 0; i < rows; ++i) {
      if (i % 3 == 0) continue;
      a.rows[i] = a.rows[i - 1];
      for (auto& [j, value] : a.rows[i]) value = values[0][(i + j) % columns];
    }
    GlobalIndex row = 0;
    for (const GlobalIndex length : {row_chunk, row_chunk + 1, 2 * row_chunk, 3 * row_chunk + 5}) {
      for (int copy = 0; copy < 4; ++copy, row = (row + 233) % rows) {
        a.rows[row].clear();
        for (GlobalIndex j = 0; j < length; ++j) a.rows[row][j] = values[1][(row + j) % columns];
      }
    }
    // Eigen's own sums err by the root of their length.
    expect_product(scalar, a, random_vectors({8, scalar.complex}, columns, scalar.complex ? 2 : 1),
                   two_spreads, std::sqrt(columns));
  }
}

TEST(Product, EndsItsRowsAsAJacobiStep) {
  const WholeMatrix whole = random_dominant({}, 300);
  const auto given = random_vectors({}, 300, 3);
  const WholeVector& z = given[0];
  const WholeVector& r = given[1];
  const WholeVector& inverse = given[2];
  const auto compute = [&](Device& device, Spread spread) {
    const auto a = own_part<double>(device.comm(), whole, spread);
    const Vectors<double> all(device, own_part<double>(given, a.row_layout));
    const Vectors<double> y(device, a.row_layout, 1);
    const Ending<double> ending{all, 0.75, all.view()[2], all.view().from(1)};
    make_product(device, a, 1)->apply_and_end(all, y, ending, [&](Stretch rows) {
      device.kernels<double>().run(EndRows<double>{ending, y, rows.first},
                                   {.rows = std::min(rows.count, a.local.rows())});
    });
    return answer_of(device.comm(), y.download());
  };
  WholeVector expected = eigen_product(whole, z);
  for (std::size_t i = 0; i < z.size(); ++i)
    expected[i] = z[i] + 0.75 * inverse[i] * (r[i] - expected[i]);
  const auto check = [&](const Answer& y) {
    EXPECT_LT(relative_difference(y.columns[0], expected), 8 * real_double.epsilon);
  };
  expect_same_bits_everywhere(compute, check, two_spreads);
}

TEST(Product, OfAMatrixWithNoEntriesIsZero) {
  WholeMatrix empty{40, {}};
  empty.rows.resize(40);
  expect_product(real_double, empty, random_vectors({}, 40, 1), two_spreads);
}

// Padding that multiplied 0 by x would turn an infinity into NaN, and -0 into +0.
TEST(Product, PaddingChangesNoBit) {
  constexpr GlobalIndex n = 256;
  WholeMatrix a{n, {}};
  a.rows.resize(n);
  std::vector<WholeVector> x{WholeVector(n, 1e-200)};
  for (GlobalIndex i = 0; i + 1 < n; ++i) {
    a.rows[i][i] = -1e-200;
    if (i % 8 != 3) a.rows[i][i + 1] = -1e-200;
  }
  x[0][20] = std::numeric_limits<double>::infinity();
  expect_same_bits_everywhere(applying(real_double, a, x), [](const Answer& y) {
    EXPECT_EQ(y.columns[0][19], 0.0);
    EXPECT_EQ(y.columns[0][20], -std::numeric_limits<double>::infinity());
  });
}

TEST(TriangularSolve, MatchesEigenOnRandomTriangles) {
  std::uint64_t seed = 0;
  for (const ScalarKind& scalar : every_scalar) {
    for (const Triangle side : {Triangle::lower, Triangle::upper}) {
      for (const GlobalIndex rows : {1, 3, 70, 900}) {
        const Recipe recipe{++seed, scalar.complex};
        SCOPED_TRACE(fmt::format("{}, {} rows, seed {}", scalar.name, rows, seed));
        expect_solve(scalar, random_triangle(recipe, rows, side), side,
                     random_vectors(recipe, rows, seed % 3 == 0 ? 3 : 1), every_spread);
      }
    }
  }
}

// Back ends store the other test problems, which are exact in single precision, in half the room.
TEST(TriangularSolve, KeepsEveryBitOfEntriesThatNeedDoublePrecision) {
  WholeMatrix a = random_triangle({}, 900, Triangle::lower);
  for (auto& row : a.rows) {
    for (auto& [column, value] : row) value /= 3;
  }
  expect_solve(real_double, a, Triangle::lower, random_vectors({}, 900, 1), two_spreads);
}

// Large enough for several tiles and pipelined stages, and for offsets beyond 16 bits.
TEST(TriangularSolve, MatchesEigenOnLargeTriangles) {
  constexpr GlobalIndex rows = 70'000;
  for (const Triangle side : {Triangle::lower, Triangle::upper}) {
    expect_solve(real_double, random_triangle({}, rows, side), side, random_vectors({}, rows, 1),
                 std::span(every_spread).first(1));
  }
}

// Any cuts are right, and only speed needs real blocks. One is more than shared memory holds.
TEST(TriangularSolve, TakesItsRowsInBlocks) {
  const ThreadScope threads({3});
  constexpr GlobalIndex small[] = {0, 1, 40, 300, 301, 500};
  constexpr GlobalIndex large[] = {0, 700, 7000, 7100};
  std::uint64_t seed = 0;
  for (const ScalarKind& scalar : every_scalar) {
    const Recipe recipe{++seed, scalar.complex};
    const Triangle side = seed % 2 == 0 ? Triangle::lower : Triangle::upper;
    const auto blocks = seed == 1 ? std::span<const GlobalIndex>(large) : small;
    expect_solve(scalar, random_triangle(recipe, blocks.back(), side), side,
                 random_vectors(recipe, blocks.back(), seed == 2 ? 2 : 1), two_spreads, blocks);
  }
}

// A GPU takes this NaN for a row that is not yet solved.
TEST(TriangularSolve, EndsWhenEveryBitOfAnEntryIsSet) {
  const WholeMatrix whole = from_dense({{1, 0, 0}, {0, 1, 0}, {1, 0, 1}});
  const std::vector<WholeVector> b{{std::bit_cast<double>(std::int64_t{-1}), 2, 3}};
  for (const DeviceUnderTest& candidate : devices_under_test()) {
    const Answer x =
        applying(real_double, whole, b, Triangle::lower)(*candidate.open(), Spread::even);
    EXPECT_EQ(x.columns[0][1], 2.0);
    EXPECT_TRUE(std::isnan(x.columns[0][2].real()));
  }
}

TEST(TriangularSolve, RefusesADiagonalWhoseReciprocalOverflows) {
  const WholeMatrix a = from_dense({{1, 0, 0}, {1, 1e-310, 0}, {0, 1, 1}});
  for (const DeviceUnderTest& candidate : devices_under_test()) {
    const auto device = candidate.open();
    EXPECT_THAT(failure_of([&] {
                  make_triangular_solve(*device, own_part<double>(world(), a, Spread::even),
                                        Triangle::lower, 1);
                }),
                ::testing::StartsWith("exit 3: the diagonal entry of row 1 "));
  }
}

}  // namespace
}  // namespace echelon::testing
