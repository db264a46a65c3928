// Each mistake is made on the last rank only. All ranks must be told, and the solver must go on.
#include <cmath>

#include "tests/api/caller.hpp"

namespace echelon::testing {
namespace {

constexpr std::int64_t small_side = 20;
constexpr std::int64_t small_size = small_side * small_side;

auto refused(const std::string& words) {
  return ::testing::AllOf(::testing::StartsWith("2: "), ::testing::HasSubstr(words));
}

class Misuse : public ::testing::Test {
 protected:
  void SetUp() override { EXPECT_EQ(caller.set_up(rows.matrix()), "0"); }
  void TearDown() override {
    EXPECT_LT(largest_difference(caller.solution(b), known_on(part)), 2e-6);
  }

  Part part = odd_part(small_size);
  Rows<> rows = rows_of(grid(small_side), part);
  std::vector<double> b = times_known(grid(small_side), part);
  Caller caller;
};

TEST_F(Misuse, Matrices) {
  using Spoil = std::function<void(echelon_matrix&, Rows<>&)>;
  const std::vector<std::pair<std::string, Spoil>> mistakes{
      {"`rows` is -1", [](auto& a, auto&) { a.rows = -1; }},
      {"`nonzeros` is", [](auto& a, auto&) { --a.nonzeros; }},
      {"`pointers` is NULL", [](auto& a, auto&) { a.pointers = nullptr; }},
      {"`indices` is NULL", [](auto& a, auto&) { a.indices = nullptr; }},
      {"`values` is NULL", [](auto& a, auto&) { a.values = nullptr; }},
      {"`base` is 2", [](auto& a, auto&) { a.base = 2; }},
      {"the first pointer is 0, but `base` is 1", [](auto& a, auto&) { a.base = 1; }},
      {"`index_type` is 8", [](auto& a, auto&) { a.index_type = 8; }},
      {"`scalar` is 9", [](auto& a, auto&) { a.scalar = 9; }},
      {"`memory` is 2", [](auto& a, auto&) { a.memory = 2; }},
      {"ends before it begins", [](auto&, auto& r) { r.pointers[1] = 1000; }},
      {"row 399 (counting from 0) has the index 400",
       [](auto&, auto& r) { r.indices.back() = 400; }},
      {"has the index -1", [](auto&, auto& r) { r.indices.back() = -1; }},
      {"a value in row 399 (counting from 0) is not finite",
       [](auto&, auto& r) { r.values.back() = NAN; }}};
  for (const auto& [words, spoil] : mistakes) {
    Rows<> copy = rows;
    echelon_matrix a = copy.matrix();
    if (is_last_rank()) spoil(a, copy);
    EXPECT_THAT(caller.set_up(a), refused(words));
    EXPECT_THAT(caller.update(a), refused(words));
  }
  const echelon_matrix a = rows.matrix();
  EXPECT_THAT(told(echelon_set_up(caller.get(), is_last_rank() ? nullptr : &a, 1, 0)),
              refused("is NULL"));
  EXPECT_THAT(caller.set_up({}), refused("no rows"));
  EXPECT_THAT(caller.set_up(a, -1), refused("-1 columns"));
  EXPECT_THAT(caller.set_up(a, 1, 64), refused("flags"));
  EXPECT_THAT(caller.update(a, 64), refused("flags"));
  echelon_matrix in_blocks = a;
  in_blocks.block_size = 3;
  EXPECT_THAT(caller.set_up(in_blocks), refused("does not divide"));
}

TEST_F(Misuse, Updates) {
  Rows<> other = rows;
  if (is_last_rank()) other.indices.back() = 0;
  EXPECT_THAT(caller.update(other.matrix()), refused("another pattern"));
  EXPECT_THAT(caller.update(rows_of(grid(7), odd_part(49)).matrix()), refused("another pattern"));
  EXPECT_THAT(caller.update(rows_of(grid<std::complex<double>>(small_side), part).matrix()),
              refused("complex"));
  echelon_matrix fewer = rows.matrix();
  fewer.pointers = fewer.indices = nullptr;
  if (is_last_rank()) --fewer.nonzeros;
  EXPECT_THAT(caller.update(fewer), refused("its pattern has"));
}

TEST_F(Misuse, AFailedUpdateCanBeMadeGood) {
  EXPECT_EQ(
      told(echelon_set_options(caller.get(), "{solver: {preconditioner: ic0}, reorder: rcm}")),
      "0");
  Rows<> singular = rows;
  if (is_last_rank()) singular.values.back() = 0;
  const auto names_the_row =
      ::testing::AllOf(::testing::StartsWith("3: "), ::testing::HasSubstr("row 399 "));
  EXPECT_EQ(caller.update(rows.matrix()), "0");
  EXPECT_THAT(caller.update(singular.matrix()), names_the_row);
  EXPECT_THAT(caller.solve(vectors_in(b), vectors_in(b)), names_the_row);
  EXPECT_EQ(caller.update(rows.matrix()), "0");
}

TEST_F(Misuse, ARefusedSolveLeavesAKeptPreconditioner) {
  const Caller single("{precision: single, solver: {preconditioner: ic0}}");
  const auto stiffer = rows_of(grid(small_side, 8.0), part);
  EXPECT_EQ(single.set_up(stiffer.matrix()), "0");
  EXPECT_EQ(single.update(rows.matrix(), ECHELON_KEEP_PRECONDITIONER), "0");
  const std::vector<double> before = single.solution(b);
  const std::vector<double> huge(b.size(), 1e60);
  EXPECT_THAT(single.solve(vectors_in(huge), vectors_in(huge)), refused("single precision"));
  EXPECT_EQ(single.solution(b), before);

  EXPECT_EQ(single.set_up(stiffer.matrix(), 1, ECHELON_NO_UPDATES), "0");
  EXPECT_THAT(single.update(rows.matrix(), ECHELON_KEEP_PRECONDITIONER), refused("NO_UPDATES"));
}

TEST_F(Misuse, Vectors) {
  using Spoil = std::function<void(echelon_vectors&)>;
  const std::vector<std::pair<std::string, Spoil>> mistakes{
      {"has 399 rows", [](auto& v) { --v.rows; }},
      {"values is NULL", [](auto& v) { v.values = nullptr; }},
      {"negative", [](auto& v) { v.row_stride = -1; }},
      {"larger than any memory", [](auto& v) { v.row_stride = INT64_MAX; }},
      {"`scalar` is -1", [](auto& v) { v.scalar = -1; }},
      {"complex", [](auto& v) { v.scalar = ECHELON_COMPLEX64; }}};
  std::vector<double> x(2 * b.size(), -7);
  const echelon_vectors out{std::ssize(b), 1, x.data()};
  for (const auto& [words, spoil] : mistakes) {
    echelon_vectors bad = vectors_in(b);
    if (is_last_rank()) spoil(bad);
    EXPECT_THAT(caller.solve(bad, out), refused(words));
    EXPECT_THAT(caller.solve(vectors_in(b), out, &bad), refused(words));
    if (words != "complex") {
      EXPECT_THAT(caller.solve(vectors_in(b), bad), refused(words));
    }
  }
  std::vector<double> infinite = b;
  if (is_last_rank()) infinite.back() = HUGE_VAL;
  EXPECT_THAT(caller.solve(vectors_in(infinite), out), refused("b is not finite in row 399"));
  EXPECT_THAT(caller.solve(vectors_in(b), vectors_in(x, 2)), refused("x has 2 columns"));
  EXPECT_THAT(caller.solve(vectors_in(x, 2), {std::ssize(b), 2, x.data(), 1, 1}),
              refused("overlap"));
  EXPECT_THAT(told(echelon_solve(caller.get(), is_last_rank() ? nullptr : &out, nullptr, &out)),
              refused("b is NULL"));
  EXPECT_THAT(x, ::testing::Each(-7));

  std::vector<double> huge = b;
  for (double& entry : huge) entry *= 1e60;
  EXPECT_THAT(caller.solve(vectors_in(huge), vectors_in(std::vector<float>(b.size()))),
              ::testing::StartsWith("3: the result is too large"));
}

TEST_F(Misuse, OptionsAndAttachments) {
  EXPECT_THAT(told(echelon_set_options(caller.get(), "solver: {rtoll: 1e-3}")), refused("rtol"));
  EXPECT_THAT(told(echelon_set_options(caller.get(), "solver: {rtol: -1}")), refused("rtol"));
  EXPECT_THAT(told(echelon_set_options(caller.get(), "solver: {")), ::testing::StartsWith("2: "));
  const echelon_vectors v = vectors_in(b);
  EXPECT_THAT(told(echelon_attach_vectors(caller.get(), "kernel", &v)), refused("`nullspace` or"));
  EXPECT_THAT(told(echelon_attach_vectors(caller.get(), nullptr, &v)), refused("`nullspace` or"));
  EXPECT_THAT(told(echelon_multiply(caller.get(), &v, &v)), refused("`operation: spmv`"));

  const auto smaller = rows_of(grid(7), odd_part(49));
  const echelon_matrix m = smaller.matrix();
  EXPECT_EQ(told(echelon_attach_matrix(caller.get(), "preconditioner", &m)), "0");
  EXPECT_THAT(caller.update(rows.matrix()), refused("49 x 49"));
  EXPECT_EQ(told(echelon_attach_matrix(caller.get(), "preconditioner", nullptr)), "0");
}

TEST_F(Misuse, RanksThatDisagree) {
  if (world().size() == 1) GTEST_SKIP() << "one rank agrees with itself";
  EXPECT_THAT(told(echelon_set_options(caller.get(), is_last_rank() ? "reorder: rcm" : "")),
              refused("other options"));
  EXPECT_THAT(caller.set_up(rows.matrix(), is_last_rank() ? 2 : 1), refused("other columns"));
  echelon_matrix a = rows.matrix();
  EXPECT_THAT(is_last_rank() ? caller.update(a) : caller.set_up(a), refused("different functions"));
  if (is_last_rank()) a.columns = 500;
  EXPECT_THAT(caller.set_up(a), refused("number of columns"));
  const echelon_vectors v = vectors_in(b);
  EXPECT_THAT(caller.solve(v, v, is_last_rank() ? &v : nullptr), refused("the guess is NULL"));
}

TEST_F(Misuse, Handles) {
  echelon_solver* made = caller.get();
  EXPECT_THAT(told(echelon_create(MPI_COMM_WORLD, "metod: cg", &made)), refused("metod"));
  EXPECT_EQ(made, nullptr);
  EXPECT_THAT(told(echelon_create(MPI_COMM_NULL, nullptr, &made)), refused("null"));
  EXPECT_THAT(told(echelon_create(MPI_COMM_WORLD, nullptr, is_last_rank() ? nullptr : &made)),
              refused("NULL"));
  EXPECT_THAT(told(echelon_update(nullptr, nullptr, 0)), refused("the solver is NULL"));
  EXPECT_THAT(told(echelon_get_report(caller.get(), nullptr)), refused("NULL"));
  echelon_destroy(nullptr);

  const Caller empty;
  echelon_outcome outcome{};
  EXPECT_THAT(empty.update(rows.matrix()), refused("call echelon_set_up first"));
  EXPECT_THAT(empty.solve(vectors_in(b), vectors_in(b)), refused("call echelon_set_up first"));
  EXPECT_THAT(told(echelon_get_outcome(empty.get(), &outcome)),
              refused("call echelon_solve first"));
}

TEST_F(Misuse, ACallFromACallback) {
  static std::string answer;
  const auto calls_back = [](const echelon_progress*, void* solver) {
    answer = told(echelon_set_options(static_cast<echelon_solver*>(solver), ""));
    return 0;
  };
  echelon_set_progress(caller.get(), calls_back, caller.get());
  caller.solution(b);
  EXPECT_THAT(answer, refused("in another call"));
}

}  // namespace
}  // namespace echelon::testing
