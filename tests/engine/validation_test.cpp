#include "engine/validation/validation.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "tests/support/mpi_main.hpp"

namespace echelon {
namespace {

using ::testing::HasSubstr;
using testing::world;

using Numbers = std::vector<double>;
using Rows = std::vector<Numbers>;

Rows tridiagonal() { return {{4, -1, 0}, {-1, 4, -1}, {0, -1, 4}}; }
Rows lower() { return {{2, 0, 0}, {1, 4, 0}, {3, -2, 5}}; }
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

template <class W>
HostMatrix<W> matrix_of(const std::vector<std::vector<W>>& rows) {
  const Layout layout = Layout::even(world(), std::ssize(rows));
  MatrixBuilder<W> builder(layout, column_layout_for(world(), layout, std::ssize(rows[0])), 0);
  layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
    std::vector<GlobalIndex> columns;
    std::vector<W> values;
    for (GlobalIndex j = 0; j < std::ssize(rows[row]); ++j) {
      if (rows[row][j] == W{}) continue;
      columns.push_back(j);
      values.push_back(rows[row][j]);
    }
    builder.add_row(columns, values);
  });
  return builder.finish();
}

// `entries` has one column after another.
template <class W>
HostVectors<W> vectors_of(const std::vector<W>& entries, int columns) {
  const GlobalIndex length = std::ssize(entries) / columns;
  HostVectors<W> vectors(Layout::even(world(), length), columns);
  for (int c = 0; c < columns; ++c) {
    vectors.layout.for_each(
        [&](LocalIndex i, GlobalIndex row) { vectors.column(c)[i] = entries[c * length + row]; });
  }
  return vectors;
}

struct Check {
  template <class W = double>
  Validation operator()(const std::vector<std::vector<W>>& matrix, const std::vector<W>& input,
                        const std::vector<W>& result) const {
    return validate(world(), {computation, precision, options}, matrix_of(matrix),
                    vectors_of(input, columns), vectors_of(result, columns));
  }

  Computation computation;
  Precision precision = Precision::binary64;
  ValidationOptions options;
  int columns = 1;
};

double direct_difference(const Validation& validation) {
  return validation.direct.value_or(DirectComparison{}).difference.value_or(nan);
}

class EachOperation : public ::testing::TestWithParam<Operation> {
 protected:
  // L times [1, 2, 3] is [2, 9, 14].
  Numbers input() const { return is_product() ? Numbers{1, 2, 3} : Numbers{2, 9, 14}; }
  Numbers answer() const { return is_product() ? Numbers{2, 9, 14} : Numbers{1, 2, 3}; }
  bool is_product() const { return GetParam() == Operation::spmv; }

  Check check{{.operation = GetParam(), .solver = {.rtol = 1e-15}}};
};

TEST_P(EachOperation, PassesTheRightResult) {
  const Validation validation = check(lower(), input(), answer());
  EXPECT_TRUE(validation.passed);
  EXPECT_EQ(validation.backward_error, 0);
  EXPECT_EQ(direct_difference(validation), 0);
}

TEST_P(EachOperation, RejectsOneWrongEntry) {
  for (int row = 0; row < 3; ++row) {
    for (const double factor : {1 + 1e-13, 0.0, -1.0, 1e300, nan, infinity}) {
      Numbers result = answer();
      result[row] *= factor;
      EXPECT_FALSE(check(lower(), input(), result).passed) << row << " times " << factor;
    }
  }
}

TEST_P(EachOperation, NamesTheWrongColumn) {
  Numbers inputs = input();
  Numbers results = answer();
  for (const double entry : input()) inputs.push_back(entry);
  for (const double entry : answer()) results.push_back(entry + 1);
  check.columns = 2;
  EXPECT_THAT(check(lower(), inputs, results).message, HasSubstr("in column 1"));
}

TEST_P(EachOperation, JudgesAlikeAtAnyScale) {
  for (const double scale : {0x1p-1000, 0x1p+1000}) {
    Numbers scaled_input = input();
    Numbers result = answer();
    for (double& entry : scaled_input) entry *= scale;
    for (double& entry : result) entry *= scale;
    EXPECT_TRUE(check(lower(), scaled_input, result).passed);
    result[1] *= 1 + 1e-10;
    EXPECT_FALSE(check(lower(), scaled_input, result).passed);
  }
}

INSTANTIATE_TEST_SUITE_P(Validation, EachOperation,
                         ::testing::Values(Operation::spmv, Operation::trisolve, Operation::solve));

TEST(Validation, NanFailsWhateverTheToleranceAndInAnUnusedColumn) {
  const Check check{{.operation = Operation::solve}, Precision::binary64, {.tolerance = 1e300}};
  EXPECT_FALSE(check(tridiagonal(), {2, 4, 10}, {1, nan, 3}).passed);
  EXPECT_FALSE(check(Rows{{1, 0}, {1, 0}}, {1, 1}, {1, nan}).passed);
}

TEST(Validation, ReportsTheBackwardErrorAndEigensAnswer) {
  Check check{{.operation = Operation::solve}, Precision::binary64, {.tolerance = 0.12}};
  // The residual is [0, 1, -4], the matrix's norm 6, x's 4 and b's 10.
  const Validation validation = check(tridiagonal(), {2, 4, 10}, {1, 2, 4});
  EXPECT_TRUE(validation.passed);
  EXPECT_DOUBLE_EQ(validation.backward_error, 4.0 / 34);
  EXPECT_NEAR(direct_difference(validation), 0.25, 1e-15);
  check.options.tolerance = 0.11;
  EXPECT_FALSE(check(tridiagonal(), {2, 4, 10}, {1, 2, 4}).passed);
}

TEST(Validation, FindsAWrongRowFarBelowTheNorm) {
  const Validation validation = Check{}(Rows{{1e30, 0}, {0, 1}}, {1, 1}, {1e30, 2});
  EXPECT_LT(validation.backward_error, 1e-29);
  EXPECT_THAT(validation.message, HasSubstr("row 1 "));
}

TEST(Validation, AllowsARowToUnderflowButNotTheWholeResult) {
  EXPECT_TRUE(Check{}(Rows{{1, 0}, {0, 1e-200}}, {1, 1e-200}, {1, 0}).passed);
  EXPECT_FALSE(Check{}(Rows{{1e-200}}, {1e-200}, {0}).passed);
}

TEST(Validation, HoldsEachPrecisionToItsOwnEpsilon) {
  const Numbers rounded = {static_cast<float>(0.1)};
  EXPECT_TRUE((Check{{}, Precision::binary32}(Rows{{0.1}}, {1}, rounded).passed));
  EXPECT_FALSE(Check{}(Rows{{0.1}}, {1}, rounded).passed);
}

TEST(Validation, TheStoppingRuleHasNoSlackBeyondRounding) {
  const Check check{{.operation = Operation::solve, .solver = {.rtol = 1e-8}}};
  EXPECT_TRUE(check(Rows{{1}}, {1}, {1 + 0.999e-8}).passed);
  EXPECT_FALSE(check(Rows{{1}}, {1}, {1 + 1.001e-8}).passed);
  // Rounding could hide a residual of 1 here, but the allowance stops at the target.
  const double big = 0x1p+52;
  EXPECT_FALSE(check(Rows{{1, 1}, {1, 1}}, {0.5, 0.5}, {big, -big}).passed);
}

TEST(Validation, AppliesTheTriangleOptionsItself) {
  Check check{{.operation = Operation::trisolve, .triangle = {Triangle::lower}}};
  EXPECT_FALSE(check(tridiagonal(), {4, 7, 10}, {1, 2, 3}).passed);
  check.computation.triangle.extract = true;
  EXPECT_TRUE(check(tridiagonal(), {4, 7, 10}, {1, 2, 3}).passed);
  check.computation.transpose = Transpose::yes;
  EXPECT_FALSE(check(tridiagonal(), {4, 7, 10}, {1, 2, 3}).passed);
  EXPECT_TRUE(check(tridiagonal(), {2, 5, 12}, {1, 2, 3}).passed);
  check.computation.triangle.unit_diagonal = true;
  EXPECT_FALSE(check(tridiagonal(), {2, 5, 12}, {1, 2, 3}).passed);
  EXPECT_EQ(direct_difference(check(tridiagonal(), {-1, -1, 3}, {1, 2, 3})), 0);
}

TEST(Validation, TellsTheTransposeFromTheConjugateTranspose) {
  const std::vector<std::vector<Complex64>> a = {{{1, 2}, {0, 0}, {3, 0}},
                                                 {{0, 0}, {0, 1}, {1, 0}}};
  const std::vector<Complex64> x = {{1, 0}, {0, 2}};
  const std::vector<Complex64> plain = {{1, 2}, {-2, 0}, {3, 2}};
  const std::vector<Complex64> conjugated = {{1, -2}, {2, 0}, {3, 2}};
  for (const Transpose transpose : {Transpose::yes, Transpose::conjugate}) {
    const Check check{{.transpose = transpose}};
    const Validation right = check(a, x, transpose == Transpose::yes ? plain : conjugated);
    EXPECT_TRUE(right.passed);
    EXPECT_EQ(direct_difference(right), 0);
    EXPECT_FALSE(check(a, x, transpose == Transpose::yes ? conjugated : plain).passed);
  }
}

TEST(Validation, AComplexModulusMayOverflow) {
  const std::vector<std::vector<Complex64>> a = {{{1.5e308, 1.5e308}}};
  EXPECT_TRUE(Check{}(a, {{0.5, 0}}, {{0.75e308, 0.75e308}}).passed);
  EXPECT_FALSE(Check{}(a, {{0.5, 0}}, {{0.75e308, 0.76e308}}).passed);
}

TEST(Validation, ReachesTheLastOfManyRows) {
  constexpr int n = 400;
  const Rows ones(n, Numbers(n, 1));
  for (const Transpose transpose : {Transpose::no, Transpose::yes}) {
    const Check check{{.transpose = transpose}};
    Numbers result(n, n);
    EXPECT_TRUE(check(ones, Numbers(n, 1), result).passed);
    result.back() += 1e-9;
    EXPECT_THAT(check(ones, Numbers(n, 1), result).message, HasSubstr("row 399 "));
  }
}

TEST(Validation, ASingularMatrixRestsOnTheResidualAlone) {
  const Validation validation =
      Check{{.operation = Operation::solve}}(Rows{{1, 1}, {1, 1}}, {2, 2}, {1, 1});
  EXPECT_TRUE(validation.passed);
  EXPECT_TRUE(validation.direct && !validation.direct->difference);
}

TEST(Validation, TheDirectComparisonHasSizeLimits) {
  EXPECT_TRUE(wants_direct_comparison({}, {2000, 6000, 1}));
  EXPECT_FALSE(wants_direct_comparison({}, {2001, 6000, 1}));
  EXPECT_FALSE(wants_direct_comparison({.direct = false}, {3, 7, 1}));
  EXPECT_TRUE(wants_direct_comparison({.direct = true}, {2001, 6000, 1}));
  EXPECT_THAT(testing::failure_of([] {
                wants_direct_comparison({.direct = true}, {100'001, 1, 1});
              }),
              HasSubstr("exit 2: `validate.direct`"));
}

}  // namespace
}  // namespace echelon
