#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <Eigen/Core>
#include <array>
#include <echelon/echelon.hpp>
#include <vector>

namespace {

using echelon::ConstVectorView;
using echelon::MatrixView;
using echelon::Solver;
using echelon::VectorView;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

static_assert(!std::is_copy_constructible_v<Solver> && !std::is_copy_assignable_v<Solver>);
static_assert(std::is_nothrow_move_constructible_v<Solver>);
static_assert(std::is_convertible_v<const std::vector<float>&, ConstVectorView>);
static_assert(!std::is_convertible_v<const std::vector<float>&, VectorView>);
static_assert(std::is_convertible_v<VectorView, ConstVectorView>);
static_assert(!std::is_convertible_v<ConstVectorView, VectorView>);

constexpr const char* plain_cg = "solver: {method: cg, preconditioner: none, rtol: 1e-13}";

// This rank's 100 rows of tridiag(-1, 2, -1), and the b whose answer is all ones.
struct Chain {
  Chain() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int n = 100 * ranks;
    for (int i = 100 * rank; i < 100 * (rank + 1); ++i) {
      for (int j = std::max(i - 1, 0); j <= std::min(i + 1, n - 1); ++j) {
        indices.push_back(j);
        values.push_back(i == j ? 2 : -1);
      }
      pointers.push_back(indices.size());
      b.push_back(i == 0 || i == n - 1 ? 1 : 0);
    }
  }
  Solver solver(const std::string& options = plain_cg) const {
    Solver made(MPI_COMM_WORLD, options);
    made.set_up({pointers, indices, values});
    return made;
  }
  bool is_last() const { return rank == ranks - 1; }

  int rank = 0, ranks = 1;
  std::vector<std::size_t> pointers{0};
  std::vector<int> indices;
  std::vector<double> values, b, x = std::vector<double>(100);
};

template <class Call>
echelon_status code_of(Call call) {
  try {
    call();
  } catch (const echelon::Error& error) {
    return error.code();
  }
  return ECHELON_OK;
}

// [[1, 2, 0], [0, 3, 4 s]] times (1, 10, 100), counted from 1.
template <class Pointer, class Index, class Scalar>
void expect_product(Scalar s) {
  const std::array<Pointer, 3> pointers{1, 3, 5};
  const Index indices[] = {1, 2, 2, 3};
  const std::vector<Scalar> values{Scalar(1), Scalar(2), Scalar(3), Scalar(4) * s};
  const std::vector<Scalar> x{Scalar(1), Scalar(10), Scalar(100)};
  std::vector<Scalar> y(2);
  auto solver = Solver::serial("operation: spmv");
  solver.set_up(MatrixView(pointers, indices, values).with_base(1).with_columns(3));
  solver.multiply(x, y);
  EXPECT_THAT(y, ElementsAre(Scalar(21), Scalar(30) + Scalar(400) * s));
}

TEST(CppWrapper, DeducesIndexAndScalarTypes) {
  expect_product<int, int>(0.5);
  expect_product<long, unsigned>(0.5F);
  expect_product<int, long long>(std::complex<double>(1, 2));
  expect_product<std::size_t, std::size_t>(std::complex<float>(1, 2));
}

TEST(CppWrapper, DescribesWhatOnlyTheLibraryReads) {
  const Chain chain;
  const auto a = MatrixView(chain.pointers, chain.indices, chain.values).with_block_size(2);
  EXPECT_EQ(a.on_device().raw().memory, ECHELON_DEVICE);
  EXPECT_EQ(a.on_device().raw().block_size, 2);
  EXPECT_EQ(a.raw().memory, ECHELON_HOST);
  EXPECT_EQ(ConstVectorView(chain.b).on_device().raw().memory, ECHELON_DEVICE);
}

TEST(CppWrapper, FollowsStrides) {
  auto solver = Solver::serial("operation: spmv");
  solver.set_up({std::array{0, 1, 2}, std::array{1, 0}, std::array{2.0, 3.0}});
  Eigen::Matrix3d x, y = Eigen::Matrix3d::Zero(), expected;
  x << 1, 2, 3, 4, 5, 6, 7, 8, 9;
  solver.multiply(x.bottomRows(2), y.leftCols(2).transpose());
  expected << 14, 12, 0, 16, 15, 0, 18, 18, 0;
  EXPECT_TRUE(y == expected);

  std::array by_rows{1.0, 2.0, 3.0, 4.0};
  std::array<double, 4> by_columns{};
  solver.multiply(VectorView(by_rows.data(), 2, 2).with_strides(2, 1), {by_columns.data(), 2, 2});
  EXPECT_THAT(by_columns, ElementsAre(6, 3, 8, 6));
  EXPECT_EQ(code_of([&] {
              solver.multiply({by_rows.data(), 2, 0}, {by_columns.data(), 2, 0});
            }),
            ECHELON_BAD_INPUT);
}

TEST(CppWrapper, SolvesUpdatesAndReports) {
  Chain chain;
  auto solver = chain.solver("solver: {preconditioner: jacobi, rtol: 1e-12}");
  solver.solve(chain.b, chain.x);
  EXPECT_THAT(chain.x, Each(DoubleNear(1, 1e-9)));
  EXPECT_EQ(solver.outcome().reason, "converged");
  EXPECT_GT(solver.outcome().iterations, 40);
  EXPECT_THAT(solver.report(), HasSubstr("\"jacobi\""));

  solver.solve(chain.b, std::vector<double>(100, 1), chain.x);
  EXPECT_EQ(solver.outcome().iterations, 0);

  for (double& value : chain.values) value *= 2;
  const auto doubled = MatrixView::values_only(100, std::ssize(chain.values), chain.values.data());
  solver.update(doubled, ECHELON_KEEP_PRECONDITIONER);
  solver.solve(chain.b, chain.x);
  EXPECT_THAT(chain.x, Each(DoubleNear(0.5, 1e-9)));
  solver.precondition(std::vector<double>(100, 1), chain.x);
  EXPECT_THAT(chain.x, Each(0.5));
  solver.update(doubled);
  solver.precondition(std::vector<double>(100, 1), chain.x);
  EXPECT_THAT(chain.x, Each(0.25));
}

TEST(CppWrapper, AttachesAndDetaches) {
  Chain chain;
  const std::vector<double> ones(100, 1);
  auto other = chain.values;
  for (double& value : other) value *= 4;
  Solver solver(MPI_COMM_WORLD, "solver: {preconditioner: jacobi}");
  solver.attach_matrix("preconditioner", {chain.pointers, chain.indices, other});
  solver.set_up({chain.pointers, chain.indices, chain.values});
  solver.precondition(ones, chain.x);
  EXPECT_THAT(chain.x, Each(0.125));

  solver.detach_matrix("preconditioner");
  solver.attach_vectors("nullspace", ones);
  solver.detach_vectors("nullspace");
  solver.set_up({chain.pointers, chain.indices, chain.values});
  solver.precondition(ones, chain.x);
  EXPECT_THAT(chain.x, Each(0.5));
}

TEST(CppWrapper, ThrowsTheCodeAndTheMessage) {
  EXPECT_THAT([] { Solver(MPI_COMM_WORLD, "solver: {rtoll: 1}"); },
              ThrowsMessage<echelon::Error>(HasSubstr("rtoll")));

  Chain chain;
  auto solver = chain.solver();
  solver.set_options("solver: {max_iterations: 3}");
  EXPECT_THROW(solver.solve(chain.b, chain.x), echelon::NotConverged);
  EXPECT_EQ(solver.outcome().reason, "limit");
  EXPECT_EQ(solver.outcome().iterations, 3);

  if (chain.is_last()) chain.values.pop_back();
  EXPECT_EQ(code_of([&] { chain.solver(); }), ECHELON_BAD_INPUT);
}

TEST(CppWrapper, CallbacksSurviveAMove) {
  Chain chain;
  auto first = chain.solver();
  first.on_progress([&](const echelon::Progress&) { return chain.is_last(); });
  auto second = Solver::serial();
  second = std::move(first);
  EXPECT_THROW(second.solve(chain.b, chain.x), echelon::Cancelled);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_EQ(code_of([&] { first.on_progress({}); }), ECHELON_BAD_INPUT);

  second.on_progress({});
  second.solve(chain.b, chain.x);
  EXPECT_THAT(chain.x, Each(DoubleNear(1, 1e-9)));
}

TEST(CppWrapper, AnExceptionOfTheProgressCallbackCancelsAllRanks) {
  Chain chain;
  auto solver = chain.solver();
  bool armed = chain.is_last();
  solver.on_progress([&](const echelon::Progress&) {
    if (std::exchange(armed, false)) throw std::domain_error("mine");
    return false;
  });
  if (chain.is_last()) {
    EXPECT_THROW(solver.solve(chain.b, chain.x), std::domain_error);
  } else {
    EXPECT_THROW(solver.solve(chain.b, chain.x), echelon::Cancelled);
  }
  solver.solve(chain.b, chain.x);
  EXPECT_THAT(chain.x, Each(DoubleNear(1, 1e-9)));
}

TEST(CppWrapper, AnExceptionOfTheLogCallbackComesAfterTheCall) {
  // A rectangular matrix cannot be reordered, which is worth a note.
  auto solver = Solver::serial("{operation: spmv, reorder: rcm, backend: cpu}");
  solver.on_log(
      [](echelon_log_level, std::string_view text) { throw std::domain_error(std::string(text)); });
  const std::array pointers{0, 2}, indices{0, 1};
  const std::array values{2.0, 3.0};
  EXPECT_THAT([&] { solver.set_up(MatrixView(pointers, indices, values).with_columns(2)); },
              ThrowsMessage<std::domain_error>(HasSubstr("rcm")));
  std::array<double, 1> y{};
  solver.multiply(values, y);
  EXPECT_EQ(y[0], 13);
}

}  // namespace
