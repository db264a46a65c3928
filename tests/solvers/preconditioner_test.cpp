#include "solvers/preconditioners/preconditioner.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "solvers/backend/vectors.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/strategy/description.hpp"
#include "tests/support/eigen_answers.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon::testing {
namespace {

using Kind = PreconditionerKind;
constexpr Recipe recipe{7, true};

WholeVector applied_on(const Communicator& comm, Spread spread, const WholeMatrix& whole,
                       const PreconditionerOptions& options, const WholeVector& r) {
  const auto device = make_cpu_device(comm, available_simd_targets().front());
  const auto a = own_part<Complex64>(comm, whole, spread);
  const auto product = make_product(*device, a, 1);
  Log log;
  const auto m = make_preconditioner<Complex64>(
      {*device, a, [&]() -> Operator<Complex64>& { return *product; }, options, 1, log});
  const Vectors<Complex64> z(*device, a.row_layout, 1);
  m->apply(Vectors(*device, own_part<Complex64>({r}, a.row_layout)), z);
  return gather(comm, z.download())[0];
}

// M^-1 r, which must be the same under every layout.
WholeVector applied(const WholeMatrix& a, const PreconditionerOptions& options,
                    const WholeVector& r) {
  WholeVector z = applied_on(alone(), Spread::even, a, options, r);
  for (const Spread spread : every_spread) {
    EXPECT_EQ(applied_on(world(), spread, a, options, r), z)
        << describe({.preconditioner = options}) << ", spread " << static_cast<int>(spread);
  }
  return z;
}

WholeMatrix side_of(WholeMatrix a, Triangle side) {
  for (GlobalIndex i = 0; i < a.size(); ++i) {
    std::erase_if(a.rows[i], [&](const auto& entry) {
      return side == Triangle::lower ? entry.first > i : entry.first < i;
    });
  }
  return a;
}

// The textbook's ILU(k), column by column: first the levels of fill, then the values.
WholeVector textbook_ilu_solve(WholeMatrix a, int highest_level, const WholeVector& r) {
  const GlobalIndex n = a.size();
  std::vector level(n, std::vector<int>(n, 1000));
  for (GlobalIndex i = 0; i < n; ++i) {
    for (const auto& [j, value] : a.rows[i]) level[i][j] = 0;
  }
  const auto for_each_update = [&](const auto& update) {
    for (GlobalIndex k = 0; k < n; ++k) {
      for (GlobalIndex i = k + 1; i < n; ++i) {
        for (GlobalIndex j = k; j < n && level[i][k] <= highest_level; ++j) {
          if (level[k][j] <= highest_level) update(i, j, k);
        }
      }
    }
  };
  for_each_update([&](GlobalIndex i, GlobalIndex j, GlobalIndex k) {
    level[i][j] = std::min(level[i][j], level[i][k] + level[k][j] + 1);
  });
  for_each_update([&](GlobalIndex i, GlobalIndex j, GlobalIndex k) {
    if (j == k) a.rows[i][k] /= a.rows[k][k];
    if (j > k && level[i][j] <= highest_level) a.rows[i][j] -= a.rows[i][k] * a.rows[k][j];
  });
  WholeMatrix lower = side_of(a, Triangle::lower);
  for (GlobalIndex i = 0; i < n; ++i) lower.rows[i][i] = 1;
  return eigen_triangular_solve(side_of(a, Triangle::upper), Triangle::upper,
                                eigen_triangular_solve(lower, Triangle::lower, r));
}

TEST(Ilu, MatchesTheTextbookAtEachLevel) {
  const WholeMatrix a = random_dominant(recipe, 140);
  const WholeVector r = random_vectors(recipe, 140, 1)[0];
  EXPECT_LT(relative_difference(applied(a, {Kind::ilu0}, r), textbook_ilu_solve(a, 0, r)), 1e-14);
  for (const int level : {0, 1, 2}) {
    EXPECT_LT(relative_difference(applied(a, {.kind = Kind::iluk, .fill = level}, r),
                                  textbook_ilu_solve(a, level, r)),
              1e-14);
  }
}

TEST(Ic0, EqualsIlu0OnAHermitianMatrix) {
  const WholeMatrix a = random_definite(recipe, 140);
  const WholeVector r = random_vectors(recipe, 140, 1)[0];
  EXPECT_LT(relative_difference(applied(a, {Kind::ic0}, r), textbook_ilu_solve(a, 0, r)), 1e-14);
}

// A Hermitian chain, of which some rows and columns are dense but for a few gaps. The dense rows
// are searched, where others are passed over.
WholeMatrix with_dense_rows(GlobalIndex n, std::initializer_list<GlobalIndex> dense_rows) {
  const WholeVector values = random_vectors(recipe, n, 1)[0];
  WholeMatrix a{n, std::vector<std::map<GlobalIndex, Number>>(n)};
  const auto tie = [&](GlobalIndex i, GlobalIndex j) {
    a.rows[i][j] = values[(i + 3 * j) % n];
    a.rows[j][i] = std::conj(a.rows[i][j]);
  };
  for (GlobalIndex i = 1; i < n; ++i) tie(i, i - 1);
  for (const GlobalIndex dense : dense_rows) {
    for (GlobalIndex i = 0; i < n; ++i) {
      if (i % 11 != 5) tie(i, dense);
    }
  }
  for (GlobalIndex i = 0; i < n; ++i) a.rows[i][i] = 2.0 * std::ssize(a.rows[i]) + 2;
  return a;
}

TEST(Ilu0AndIc0, MatchTheTextbookWithDenseRows) {
  const WholeMatrix a = with_dense_rows(400, {0, 230, 290, 399});
  const WholeVector r = random_vectors(recipe, 400, 1)[0];
  const WholeVector expected = textbook_ilu_solve(a, 0, r);
  for (const Kind kind : {Kind::ilu0, Kind::ic0}) {
    EXPECT_LT(relative_difference(applied(a, {kind}, r), expected), 1e-14);
  }
}

TEST(Ilut, TakesTheLargestEntriesOfADenseRow) {
  // Rows 1 to 9 need row 0, whose only entries of any size are its last three.
  constexpr GlobalIndex n = 2000;
  WholeMatrix a{n, std::vector<std::map<GlobalIndex, Number>>(n)};
  for (GlobalIndex i = 0; i < n; ++i) {
    a.rows[0][i] = i < n - 3 ? 0x1p-50 : 1;
    if (i < 10) a.rows[i][0] = 1;
    a.rows[i][i] = 4;
  }
  const WholeVector r = random_vectors(recipe, n, 1)[0];
  const WholeVector z = applied(a, {.kind = Kind::ilut, .drop = 0}, r);
  EXPECT_LT(relative_difference(eigen_product(a, z), r), 1e-12);
}

TEST(Ilut, IsExactWithNothingDroppedUnderEachOrdering) {
  WholeMatrix a = random_dominant(recipe, 140);
  const WholeVector r = random_vectors(recipe, 140, 1)[0];
  PreconditionerOptions exact{.kind = Kind::ilut, .fill = 1000, .drop = 0, .equilibrate = true};
  for (const auto& [name, ordering] : ordering_names) {
    exact.ordering = ordering;
    const double error = relative_difference(eigen_product(a, applied(a, exact, r)), r);
    // Blocks of one colour drop the fill between them.
    EXPECT_EQ(error < 1e-13, ordering != Ordering::blocks) << name << ": " << error;
  }
  std::rotate(a.rows.begin(), a.rows.begin() + 53, a.rows.end());
  exact.matching = true;
  EXPECT_LT(relative_difference(eigen_product(a, applied(a, exact, r)), r), 1e-13);
}

TEST(Ilut, ImprovesWithMoreRoom) {
  const WholeMatrix a = random_grid(recipe, 7);
  const WholeVector r = random_vectors(recipe, a.size(), 1)[0];
  double last_error = 1;
  for (const double fill : {1.0, 2.0, 5.0}) {
    const WholeVector z = applied(a, {.kind = Kind::ilut, .fill = fill, .drop = 1e-9}, r);
    const double error = relative_difference(eigen_product(a, z), r);
    EXPECT_LT(error, last_error / 2);
    last_error = error;
  }
}

TEST(Sgs, IsAForwardAndABackwardSweep) {
  const WholeMatrix a = random_dominant(recipe, 140);
  const WholeVector r = random_vectors(recipe, 140, 1)[0];
  WholeVector y = eigen_triangular_solve(side_of(a, Triangle::lower), Triangle::lower, r);
  for (GlobalIndex i = 0; i < a.size(); ++i) y[i] *= a.rows[i].at(i);
  EXPECT_LT(
      relative_difference(applied(a, {Kind::sgs}, r),
                          eigen_triangular_solve(side_of(a, Triangle::upper), Triangle::upper, y)),
      1e-14);
}

// For an eigenvector, 1 - lambda p(lambda) is the scaled Chebyshev polynomial.
TEST(Chebyshev, DampsAnEigenvectorAsThePolynomialSays) {
  const WholeMatrix a = from_dense({{2, 1}, {1, 2}});
  const double highest = 1.5;
  const double lowest = highest / 32;
  const auto chebyshev4 = [&](double lambda) {
    const double t = (highest + lowest - 2 * lambda) / (highest - lowest);
    return 8 * t * t * t * t - 8 * t * t + 1;
  };
  const double expected = 1 - chebyshev4(0.5) / chebyshev4(0);
  EXPECT_LT(relative_difference(applied(a, {Kind::chebyshev}, {1, -1}), {expected, -expected}),
            1e-14);
}

TEST(Multicolor, GivesAGridTwoUncoupledHalves) {
  const Weights grid = weights_of(own_part<double>(world(), random_grid({}, 6), Spread::dealt));
  const Renumbering order = multicolor_ordering(world(), grid);
  const Weights coloured = renumbered(world(), grid, order, order);
  coloured.row_layout.for_each([&](LocalIndex row, GlobalIndex i) {
    for (const LocalIndex column : coloured.local.columns_of(row)) {
      const GlobalIndex j = coloured.global_column(column);
      EXPECT_TRUE(i == j || (i < 108) != (j < 108)) << i << ", " << j;
    }
  });
}

// Twenty hubs of 100 leaves each, in a ring.
TEST(MinimumDegree, PutsHubsLast) {
  constexpr GlobalIndex n = 2020;
  const auto is_hub = [](GlobalIndex i) { return i % 101 == 50; };
  WholeMatrix a{n, std::vector<std::map<GlobalIndex, Number>>(n)};
  for (GlobalIndex i = 0; i < n; ++i) a.rows[i][is_hub(i) ? (i + 101) % n : i - i % 101 + 50] = 1;
  Log log;
  const Renumbering order =
      minimum_degree_ordering(alone(), own_part<double>(alone(), a, Spread::even), log);
  for (GlobalIndex i = 0; i < n; ++i) EXPECT_EQ(order.numbers[i] >= 2000, is_hub(i)) << i;
  EXPECT_EQ(std::set(order.numbers.begin(), order.numbers.end()).size(), n);
}

// With powers of two, the matching's logarithms are exact.
TEST(Matching, FindsTheLargestDiagonalProductOfAllPermutations) {
  constexpr int n = 6;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const auto chance = random_vectors({seed}, n, n);
    std::vector rows(n, std::vector<double>(n));
    for (int k = 0; k < n * n; ++k) {
      const double u = chance[k / n][k % n].real();
      const bool kept = u > -0.2 || k % n == (k / n + 1) % n;
      rows[k / n][k % n] = kept ? std::ldexp(1, static_cast<int>(20 * u)) : 0;
    }
    const auto product = [&](const std::vector<GlobalIndex>& columns) {
      double result = 1;
      for (int i = 0; i < n; ++i) result *= rows[i][columns[i]];
      return result;
    };
    std::vector<GlobalIndex> columns(n);
    std::iota(columns.begin(), columns.end(), 0);
    double best = product(columns);
    while (std::ranges::next_permutation(columns).found) best = std::max(best, product(columns));

    Log log;
    const Weights a = own_part<double>(alone(), from_dense(rows), Spread::even);
    const TwoSided matching = weighted_matching(alone(), a, log);
    EXPECT_EQ(product(matching.rows.numbers), best);
    const Weights scaled = renumbered(alone(), a, matching.rows, matching.columns);
    EXPECT_EQ(*std::ranges::max_element(scaled.local.values), 1);
  }
}

// If the scaled matrix has ones on the diagonal and nothing larger, no permutation does better.
TEST(Matching, IsOptimalWithDenseRows) {
  constexpr GlobalIndex n = 700;
  const auto chance = random_vectors({}, n, 12);
  const auto weight = [&](int k, GlobalIndex i) {
    return std::ldexp(1, static_cast<int>(20 * chance[k][i].real()));
  };
  WholeMatrix whole{n, std::vector<std::map<GlobalIndex, Number>>(n)};
  for (GlobalIndex i = 0; i < n; ++i) {
    whole.rows[i][(i + 1) % n] = weight(10, i);
    whole.rows[i][i * 3 % n] = weight(11, i);
    for (int k = 0; k < 5; ++k) {
      whole.rows[150 * k][i] = weight(k, i);
      whole.rows[i][150 * k] = weight(5 + k, i);
    }
  }
  Log log;
  const Weights a = own_part<double>(alone(), whole, Spread::even);
  const TwoSided matching = weighted_matching(alone(), a, log);
  const Weights scaled = renumbered(alone(), a, matching.rows, matching.columns);
  EXPECT_EQ(std::ranges::max(scaled.local.values), 1);
  EXPECT_EQ(std::ranges::count(diagonal_of(scaled), 1.0), n);
}

}  // namespace
}  // namespace echelon::testing
