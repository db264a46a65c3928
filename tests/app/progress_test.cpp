#include "app/run/output/progress.hpp"

#include <gmock/gmock.h>

namespace echelon {
namespace {

TEST(ProgressDisplay, ABatchLogGetsEverFewerLines) {
  Log log(Log::Level::all);
  ProgressDisplay progress(log, false);
  progress.phase("running");
  std::vector<int> times;
  for (int second = 0; second < 1000; ++second) {
    if (progress.advance(0, second)) times.push_back(second);
  }
  EXPECT_THAT(times, ::testing::ElementsAre(5, 10, 20, 40, 80, 160, 320, 620, 920));
}

// The line after 30 seconds of work whose progress is this function of the time.
std::string line_after(const std::function<double(double)>& fraction_at) {
  Log log(Log::Level::all);
  ProgressDisplay progress(log, false);
  for (int second = 1; second <= 30; ++second) progress.advance(fraction_at(second), second);
  ::testing::internal::CaptureStdout();
  progress.show("iteration 7");
  return ::testing::internal::GetCapturedStdout();
}

TEST(ProgressDisplay, ABatchLineHasTheTimeLeftOnlyAtASteadyPace) {
  EXPECT_EQ(line_after([](double t) { return t / 128; }),
            "progress    23%  iteration 7, 1 min 38 s left\n");
  // A quick start does not count.
  EXPECT_EQ(line_after([](double t) { return 0.5 + t / 128; }),
            "progress    73%  iteration 7, 34 s left\n");
  EXPECT_EQ(line_after([](double t) { return std::min(t, 12.0) / 48; }),
            "progress    25%  iteration 7\n");
  EXPECT_EQ(line_after([](double t) { return t * t * t / 54000; }),
            "progress    50%  iteration 7\n");
}

TEST(ProgressDisplay, ASolveCountsOrdersOfMagnitudeAndNeverGoesBack) {
  Log log;
  ProgressDisplay progress(log, false);
  SolveProgress solve(progress, 1000, 1);
  const auto fraction_at = [&](const SolvePosition& position) {
    solve.look(position, {});
    return solve.fraction_done(position);
  };
  EXPECT_EQ(fraction_at({0, 1, 1e-8}), 0);
  EXPECT_DOUBLE_EQ(fraction_at({10, 1e-2, 1e-8}), 0.25);
  EXPECT_DOUBLE_EQ(fraction_at({20, 50, 1e-8}), 0.25);
  EXPECT_DOUBLE_EQ(fraction_at({900, 50, 1e-8}), 0.9);
  EXPECT_EQ(fraction_at({901, 0, 1e-8}), 1);
}

TEST(ProgressDisplay, DurationsUseAFittingUnit) {
  EXPECT_EQ(duration_text(8.5e-4), "850 us");
  EXPECT_EQ(duration_text(0.99999), "1 s");
  EXPECT_EQ(duration_text(7500), "2 h 05 min");
}

}  // namespace
}  // namespace echelon
