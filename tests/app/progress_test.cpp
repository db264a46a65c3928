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
    if (progress.due(second)) times.push_back(second);
  }
  EXPECT_THAT(times, ::testing::ElementsAre(5, 10, 20, 40, 80, 160, 320, 620, 920));
}

TEST(ProgressDisplay, ABatchLineIsPlainAndHasTheTimeLeft) {
  Log log(Log::Level::all);
  ::testing::internal::CaptureStdout();
  ProgressDisplay(log, false).show(0.25, "iteration 7", 30);
  EXPECT_EQ(::testing::internal::GetCapturedStdout(),
            "progress    25%  iteration 7, 1 min 30 s left\n");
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
