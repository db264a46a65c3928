#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/log.hpp"
#include "engine/report/measure.hpp"
#include "solvers/krylov/outcome.hpp"

namespace echelon {

// The time that work still needs, once its pace has been steady.
class Forecast {
 public:
  void record(double fraction_done, double seconds);
  std::optional<double> seconds_left() const;

 private:
  struct Point {
    double fraction = 0;
    double seconds = 0;
  };

  std::array<Point, 3> marks_{};  // at growing intervals, the latest last
  Point now_;
};

// Shows how long work is going: a bar on a terminal, and ever rarer plain lines in a log. It never
// communicates, so its clock cannot set the ranks apart.
class ProgressDisplay {
 public:
  ProgressDisplay(Log& log, bool on_terminal) : log_(log), on_terminal_(on_terminal) {}

  // Names the work that starts now.
  void phase(std::string_view name);
  // Says where the work stands, this many seconds into the phase. True if it is time to show that.
  bool advance(double fraction_done, double seconds);
  bool advance(double fraction_done) { return advance(fraction_done, watch_.elapsed()); }
  void show(std::string_view detail);

 private:
  Log& log_;
  bool on_terminal_;
  Stopwatch watch_;
  double next_due_ = 0;
  double fraction_done_ = 0;
  Forecast forecast_;
};

// The progress of a solve, by the orders of magnitude that its residual has fallen.
class SolveProgress final : public SolveObserver {
 public:
  SolveProgress(ProgressDisplay& progress, std::int64_t max_iterations, std::int64_t repeats)
      : progress_(progress), max_iterations_(max_iterations), repeats_(repeats) {}

  void start_repeat(std::int64_t repeat);
  Wish look(const SolvePosition& position, const std::function<SolveState()>& state) override;
  // Of all repeats, from 0 to 1.
  double fraction_done(const SolvePosition& position) const;

 private:
  ProgressDisplay& progress_;
  std::int64_t max_iterations_;
  std::int64_t repeats_;
  std::int64_t repeat_ = 0;
  std::optional<double> first_residual_;
  double best_residual_ = 0;
};

// Such as "850 us", "1.24 s" or "2 h 05 min".
std::string duration_text(double seconds);

}  // namespace echelon
