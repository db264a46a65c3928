#include "solvers/backend/kernels.hpp"
#include "tests/solvers/backend/suite.hpp"

// The launchers at shapes that no small solve reaches. Entries are small integers, so that every
// order of summation gives the sum that integer arithmetic does.
namespace echelon::testing {
namespace {

std::int64_t entry(LocalIndex row, int task) { return (row + 3 * task) % 7 - 2; }

// Copies each open task's column, and sums the squares of the copy.
void expect_copied_and_summed(Launch launch, const std::vector<std::int32_t>& gate) {
  const Offset stride = (Offset{launch.rows} + 15) / 16 * 16;
  std::vector<double> input(stride * launch.tasks, -1.0);
  std::vector<double> copied(input.size(), 0.0);
  std::vector<double> squares(launch.tasks, 0.0);
  for (int task = 0; task < launch.tasks; ++task) {
    std::int64_t sum = 0;
    for (LocalIndex i = 0; i < launch.rows; ++i) {
      input[task * stride + i] = static_cast<double>(entry(i, task));
      if (gate[task % gate.size()] == 0) continue;
      copied[task * stride + i] = input[task * stride + i];
      sum += entry(i, task) * entry(i, task);
    }
    squares[task] = static_cast<double>(sum);
  }

  for (const DeviceUnderTest& candidate : devices_under_test()) {
    SCOPED_TRACE(candidate.name);
    const auto device = candidate.open();
    const Buffer<double> from(*device, input);
    const Buffer<double> to(*device, input.size());
    const Buffer<std::int32_t> gates(*device, gate);
    const Buffer<ExactSum> sums(*device, launch.tasks);
    const Buffer<double> values(*device, launch.tasks);
    launch.gate = gates.data();
    launch.gate_count = static_cast<int>(gate.size());
    Kernels<double>& kernels = device->kernels<double>();
    const View<double> copy{to.data(), stride};
    kernels.run(Copy<double>{{from.data(), stride}, copy}, launch);
    kernels.run(RealDot<double>{{from.data(), stride}, copy, sums.data()}, launch);
    kernels.run(RoundSums{sums.data(), sums.data(), values.data()}, {.tasks = launch.tasks});
    EXPECT_TRUE(to.download() == copied);
    EXPECT_EQ(values.download(), squares);
  }
}

TEST(Launch, RunsTheOpenOnesOfManyTasks) {
  expect_copied_and_summed({.rows = 37, .block = 8, .tasks = 700}, {1, 0, 1});
}

// Terms that cancel, borrow across digits, tie, or stand at the ends of the range.
TEST(Launch, RoundsExactSums) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::pair<std::vector<double>, double> cases[] = {
      {{}, 0},
      {{1e300, 3, -1e300}, 3},
      {{-1, 0x1p-900}, -1},
      {{1, 0x1p-53}, 1},
      {{1, 0x1p-53, 0x1p-1074}, 1 + 0x1p-52},
      {{-1, -0x1p-53, -0x1p-500}, -1 - 0x1p-52},
      {{0x1p-1074, -0x3p-1074}, -0x2p-1074},
      {{0.1, -0.1}, 0},
      {{0x1p1023, 0x1p1023, -0x1p1022}, 0x1.8p1023},
      {{-0x1p1023, -0x1p1023}, -infinity},
      {{infinity, -5}, infinity}};
  std::vector<ExactSum> exact;
  std::vector<double> expected;
  for (const auto& [terms, sum] : cases) {
    exact.emplace_back();
    for (const double term : terms) add_to(exact.back(), term);
    expected.push_back(sum);
  }
  for (const DeviceUnderTest& candidate : devices_under_test()) {
    const auto device = candidate.open();
    const Buffer<ExactSum> sums(*device, exact);
    const Buffer<double> values(*device, exact.size());
    device->kernels<double>().run(RoundSums{sums.data(), sums.data(), values.data()},
                                  {.tasks = static_cast<int>(exact.size())});
    EXPECT_EQ(values.download(), expected);
  }
}

TEST(Launch, DoesNothingWithNoRows) { expect_copied_and_summed({.rows = 0, .tasks = 2}, {1}); }

// More rows than a GPU's grid has threads, and more blocks of rows than it has warps.
TEST(Launch, CoversALongVector) {
  const LocalIndex rows = world().size() == 1 ? 530'001 : 5'001;
  expect_copied_and_summed({.rows = rows, .block = 32}, {1});
}

}  // namespace
}  // namespace echelon::testing
