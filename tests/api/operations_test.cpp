#include <algorithm>

#include "tests/api/caller.hpp"

namespace echelon::testing {
namespace {

using ::testing::HasSubstr;
using Z = std::complex<double>;

constexpr std::int64_t side = 61;
constexpr std::int64_t size = side * side;
constexpr Part whole{0, size};

// What one process alone gets, without MPI.
template <class T>
std::vector<T> serial_solution(const char* options, const RowRule<T>& rule, Part part) {
  const Caller alone(options, MPI_COMM_NULL);
  EXPECT_EQ(alone.set_up(rows_of(rule, whole).matrix()), "0");
  return part_of(alone.solution(times_known(rule, whole)), part);
}

TEST(Solve, AnySplitHasTheBitsOfOneProcess) {
  int variant = 0;
  for (const char* options : {"", "solver: {preconditioner: amg}",
                              "{solver: {preconditioner: ic0}, partition: wavefront}",
                              "{solver: {method: gmres, preconditioner: ilut}, reorder: rcm}",
                              "{precision: single, solver: {accuracy: 1e-5}}"}) {
    SCOPED_TRACE(options);
    const Part part = odd_part(size, MPI_COMM_WORLD, variant++);
    const Caller caller(options);
    EXPECT_EQ(caller.set_up(rows_of<double, std::int64_t>(grid(side), part, 1).matrix()), "0");
    const std::vector<double> x = caller.solution(times_known(grid(side), part));
    EXPECT_LT(largest_difference(x, known_on(part)), 2e-5);
    EXPECT_EQ(x, serial_solution(options, grid(side), part));
    EXPECT_THAT(caller.report(), HasSubstr("\"passed\": true"));
    EXPECT_STREQ(caller.outcome().reason, "converged");
  }
}

TEST(Solve, ComplexAndSingleArrays) {
  const Part part = odd_part(size);
  const RowRule<Z> rule = grid(side, Z(0.125, 0.25));
  const Caller caller;
  using C = std::complex<float>;
  EXPECT_EQ(caller.set_up(rows_of(grid(side, C(0.125, 0.25)), part).matrix()), "0");
  const std::vector<Z> x = caller.solution(times_known(rule, part));
  EXPECT_LT(largest_difference(x, known_on<Z>(part)), 2e-6);
  EXPECT_EQ(x, serial_solution("", rule, part));
  const std::vector<C> rounded = caller.solution(times_known(grid(side, C(0.125, 0.25)), part));
  EXPECT_EQ(rounded, std::vector<C>(x.begin(), x.end()));
}

TEST(Solve, UnsortedAndRepeatedEntriesAreAdded) {
  const auto scattered = [](double reaction) -> RowRule<double> {
    return [=](std::int64_t row) {
      Row<double> entries = grid(side, reaction)(row);
      if (row % 5 != 3) return entries;
      std::ranges::reverse(entries);
      entries.emplace_back(entries[0].first, 0.5);
      entries[0].second -= 0.5;
      return entries;
    };
  };
  const Part part = odd_part(size);
  const Caller caller("solver: {preconditioner: ic0}");
  EXPECT_EQ(caller.set_up(rows_of(scattered(0.125), part).matrix()), "0");
  EXPECT_EQ(caller.solution(times_known(grid(side), part)),
            serial_solution("solver: {preconditioner: ic0}", grid(side), part));
  EXPECT_EQ(caller.update(rows_of(scattered(2), part).matrix()), "0");
  EXPECT_EQ(caller.solution(times_known(grid(side, 2.0), part)),
            serial_solution("solver: {preconditioner: ic0}", grid(side, 2.0), part));
}

TEST(Solve, AnyNumberOfColumnsInAnyStridesAndSplits) {
  const Caller caller;
  EXPECT_EQ(caller.set_up(rows_of(grid(side), odd_part(size)).matrix(), 2), "0");
  const Part of_b = odd_part(size, MPI_COMM_WORLD, 5);
  const Part of_x = odd_part(size, MPI_COMM_WORLD, 11);
  const std::int64_t rows = of_x.end - of_x.first;
  for (const int columns : {1, 2, 5}) {
    const int stride = columns + 1;
    std::vector<double> x(rows * stride, -7);
    EXPECT_EQ(caller.solve(vectors_in(times_known(grid(side), of_b, columns), columns),
                           {rows, columns, x.data(), stride, 1}),
              "0");
    std::vector<double> expected(x.size(), -7);
    for (std::int64_t i = 0; i < rows; ++i) {
      for (int c = 0; c < columns; ++c) expected[i * stride + c] = known(of_x.first + i, c);
    }
    EXPECT_LT(largest_difference(x, expected), 2e-6);
    EXPECT_THAT(caller.report(), HasSubstr("\"result_columns\": " + std::to_string(columns)));
  }
}

TEST(Solve, InPlaceAndFromAGuess) {
  const Part part = odd_part(size);
  const Caller caller("solver: {method: cg, rtol: 1e-10}");
  EXPECT_EQ(caller.set_up(rows_of(grid(side), part).matrix()), "0");
  const std::vector<double> x = times_known(grid(side), part);
  const echelon_vectors both = vectors_in(x);
  EXPECT_EQ(caller.solve(both, both), "0");
  EXPECT_LT(largest_difference(x, known_on(part)), 1e-8);
  EXPECT_GT(caller.outcome().iterations, 3);
  EXPECT_EQ(caller.solve(vectors_in(times_known(grid(side), part)), both, &both), "0");
  EXPECT_EQ(caller.outcome().iterations, 0);
}

TEST(Solve, FallingShortGivesTheBestIterateAndNewLimitsKeepTheSetUp) {
  const Part part = odd_part(size);
  const Caller caller("solver: {preconditioner: ic0, max_iterations: 6}");
  EXPECT_EQ(caller.set_up(rows_of(grid(side), part).matrix()), "0");
  const std::vector<double> b = times_known(grid(side), part);
  std::vector<double> x(b.size());
  EXPECT_THAT(caller.solve(vectors_in(b), vectors_in(x)), ::testing::StartsWith("6: "));
  EXPECT_STREQ(caller.outcome().reason, "limit");
  EXPECT_LT(largest_difference(x, known_on(part)), 0.5);
  EXPECT_EQ(told(echelon_set_options(caller.get(), "solver: {max_iterations: null}")), "0");
  EXPECT_EQ(caller.solution(b), serial_solution("solver: {preconditioner: ic0}", grid(side), part));
  EXPECT_THAT(caller.report(), HasSubstr("\"reused_setup\": true"));
  EXPECT_EQ(told(echelon_set_options(caller.get(), "solver: {preconditioner: jacobi}")), "0");
  EXPECT_EQ(caller.solution(b),
            serial_solution("solver: {preconditioner: jacobi}", grid(side), part));
}

TEST(Solve, WithAnAttachedNullSpace) {
  const RowRule<double> neumann = [](std::int64_t row) {
    Row<double> entries = grid(side)(row);
    for (auto& [column, value] : entries) {
      if (column == row) value = static_cast<double>(entries.size() - 1);
    }
    return entries;
  };
  const Part part = odd_part(size);
  const Caller caller;
  const std::vector<double> ones(part.end - part.first, 1);
  const echelon_vectors null = vectors_in(ones);
  EXPECT_EQ(told(echelon_attach_vectors(caller.get(), "nullspace", &null)), "0");
  EXPECT_EQ(caller.set_up(rows_of(neumann, part).matrix()), "0");
  std::vector<double> b = times_known(neumann, part);
  for (double& entry : b) entry += 0.25;
  const std::vector<double> all = known_on(whole);
  std::vector<double> expected = part_of(all, part);
  double sum = 0;
  for (const double entry : all) sum += entry;
  for (double& entry : expected) entry -= sum / size;
  EXPECT_LT(largest_difference(caller.solution(b), expected), 1e-5);
}

TEST(Solve, SeveralAtOnceOnASplitCommunicator) {
  MPI_Comm half = MPI_COMM_NULL;
  const int colour = world().rank() % 2;
  MPI_Comm_split(MPI_COMM_WORLD, colour, -world().rank(), &half);
  const RowRule<double> own = grid(side, 1.0 + colour);
  const Part in_half = odd_part(size, half);
  const Caller everyone;
  const Caller some("solver: {preconditioner: amg}", half);
  MPI_Comm_free(&half);
  EXPECT_EQ(some.set_up(rows_of(own, in_half).matrix()), "0");
  EXPECT_EQ(everyone.set_up(rows_of(grid(side), odd_part(size)).matrix()), "0");
  for (int repeat = 0; repeat <= colour; ++repeat) {
    EXPECT_EQ(some.solution(times_known(own, in_half)),
              serial_solution("solver: {preconditioner: amg}", own, in_half));
  }
  EXPECT_LT(largest_difference(everyone.solution(times_known(grid(side), odd_part(size))),
                               known_on(odd_part(size))),
            2e-6);
}

TEST(Update, DependsOnTheSequenceOfMatricesAlone) {
  for (const char* options :
       {"solver: {preconditioner: amg}", "{solver: {preconditioner: amg}, reorder: rcm}",
        "{solver: {preconditioner: ic0}, partition: wavefront}",
        "{solver: {preconditioner: ilu0, accuracy: 1e-5}, precision: single, "
        "partition: wavefront, transpose: true}"}) {
    SCOPED_TRACE(options);
    const Caller caller(options);
    const Caller alone(options, MPI_COMM_NULL);
    EXPECT_EQ(caller.set_up(rows_of(grid(side), odd_part(size)).matrix()), "0");
    EXPECT_EQ(alone.set_up(rows_of(grid(side), whole).matrix()), "0");
    for (int step = 1; step <= 4; ++step) {
      // The same arrays, values alone, another split, and values alone in that.
      const Part part = odd_part(size, MPI_COMM_WORLD, step > 2 ? 7 : 0);
      const RowRule<double> rule = grid(side, step / 4.0);
      const int flags = step == 3 ? ECHELON_KEEP_PRECONDITIONER : 0;
      const auto rows = rows_of(rule, part);
      echelon_matrix a = rows.matrix();
      if (step % 2 == 0) a.pointers = a.indices = nullptr;
      EXPECT_EQ(caller.update(a, flags), "0");
      EXPECT_THAT(caller.report(), HasSubstr("\"updated_setup\": true"));
      EXPECT_EQ(alone.update(rows_of(rule, whole).matrix(), flags), "0");
      if (step == 1) continue;
      const std::vector<double> x = caller.solution(times_known(rule, part));
      EXPECT_LT(largest_difference(x, known_on(part)), 2e-5);
      EXPECT_EQ(x, part_of(alone.solution(times_known(rule, whole)), part));
    }
  }
}

// IC(0) of a diagonal matrix is its inverse, up to rounding.
TEST(Precondition, AppliesThatOfTheAttachedMatrix) {
  const Part part = odd_part(size);
  const RowRule<double> diagonal = [](std::int64_t row) {
    return Row<double>{{row, row % 2 == 0 ? 4 : 16}};
  };
  const Caller caller("{solver: {preconditioner: ic0}, reorder: rcm}");
  const auto other = rows_of(diagonal, odd_part(size, MPI_COMM_WORLD, 3));
  const echelon_matrix m = other.matrix();
  EXPECT_EQ(told(echelon_attach_matrix(caller.get(), "preconditioner", &m)), "0");
  EXPECT_EQ(caller.set_up(rows_of(grid(side), part).matrix()), "0");
  const std::vector<double> r = times_known(diagonal, part, 2);
  const std::vector<double> z(r.size());
  const echelon_vectors in = vectors_in(r, 2);
  const echelon_vectors out = vectors_in(z, 2);
  EXPECT_EQ(told(echelon_precondition(caller.get(), &in, &out)), "0");
  EXPECT_LT(largest_difference(z, known_on(part, 2)), 1e-14);
  EXPECT_LT(largest_difference(caller.solution(times_known(grid(side), part)), known_on(part)),
            2e-6);
}

TEST(Multiply, RectangularAndTransposed) {
  constexpr std::int64_t rows = 700;
  const auto wide = [](double scale) -> RowRule<double> {
    return [=](std::int64_t row) { return Row<double>{{2 * row, scale}, {2 * row + 1, -3}}; };
  };
  const RowRule<double> tall = [](std::int64_t row) {
    return Row<double>{{row / 2, row % 2 == 0 ? 2 : -3}};
  };
  const Part part = odd_part(rows);
  const Part across = odd_part(2 * rows, MPI_COMM_WORLD, 4);
  const auto multiply = [&](const char* options, Part in, Part out) {
    const Caller caller(options);
    for (const double scale : {5, 2}) {
      auto a = rows_of(wide(scale), part);
      a.columns = 2 * rows;
      EXPECT_EQ(scale == 5 ? caller.set_up(a.matrix()) : caller.update(a.matrix()), "0");
    }
    const std::vector<double> x = known_on(in);
    std::vector<double> y(out.end - out.first);
    const echelon_vectors from = vectors_in(x);
    const echelon_vectors to = vectors_in(y);
    EXPECT_EQ(told(echelon_multiply(caller.get(), &from, &to)), "0");
    return y;
  };
  EXPECT_EQ(multiply("operation: spmv", across, part), times_known(wide(2), part));
  EXPECT_EQ(multiply("{operation: spmv, transpose: true}", part, across),
            times_known(tall, across));
}

TEST(TriangularSolve, FollowsUpdatesThatChangeItsSide) {
  const auto triangle = [](bool lower) -> RowRule<double> {
    return [=](std::int64_t row) {
      Row<double> entries = grid(side)(row);
      for (auto& [column, value] : entries) {
        if (lower ? column > row : column < row) value = 0;
      }
      return entries;
    };
  };
  const Part part = odd_part(size);
  const Caller caller("operation: trisolve");
  EXPECT_EQ(caller.set_up(rows_of(triangle(true), part).matrix()), "0");
  for (const bool lower : {true, false, false}) {
    EXPECT_EQ(caller.update(rows_of(triangle(lower), part).matrix()), "0");
    EXPECT_LT(
        largest_difference(caller.solution(times_known(triangle(lower), part)), known_on(part)),
        1e-14);
  }
}

TEST(Solve, FewerRowsThanRanks) {
  const Part part = is_last_rank() ? Part{0, 1} : Part{0, 0};
  const Caller caller;
  const auto rows = rows_of(grid(1), part);
  EXPECT_EQ(caller.set_up(is_last_rank() ? rows.matrix() : echelon_matrix{}), "0");
  EXPECT_EQ(caller.solution(times_known(grid(1), part)), known_on(part));
}

}  // namespace
}  // namespace echelon::testing
