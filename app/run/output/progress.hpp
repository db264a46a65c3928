#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/log.hpp"
#include "engine/report/measure.hpp"
#include "solvers/krylov/outcome.hpp"

namespace echelon {

// Shows how long work is going: a bar on a terminal, and ever rarer plain lines in a log. It never
// communicates, so its clock cannot set the ranks apart.
class ProgressDisplay {
 public:
  ProgressDisplay(Log& log, bool on_terminal) : log_(log), on_terminal_(on_terminal) {}

  // Names the work that starts now.
  void phase(std::string_view name);
  // Whether to show anything, this many seconds into the phase. If so, the next time is later.
  bool due(double seconds);
  bool due() { return due(watch_.elapsed()); }
  void show(double fraction_done, std::string_view detail, double seconds);
  void show(double fraction_done, std::string_view detail) {
    show(fraction_done, detail, watch_.elapsed());
  }

 private:
  Log& log_;
  bool on_terminal_;
  Stopwatch watch_;
  double next_due_ = 0;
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
