#include <algorithm>
#include <numeric>

#include "app/report/charts.hpp"
#include "app/report/markup.hpp"
#include "app/report/sections.hpp"
#include "app/run/output/progress.hpp"
#include "base/phrases.hpp"

namespace echelon::page {
namespace {

std::string figure(std::string_view title, const std::string& chart, const std::string& legend) {
  return fmt::format("<figure><figcaption>{}</figcaption>\n{}<p>{}</p></figure>\n", title, chart,
                     legend);
}

// Bars whose parts have the same meanings.
class StackedBars {
 public:
  StackedBars(std::span<const char* const> part_names, std::string (*unit_text)(double))
      : part_names_(part_names), unit_text_(unit_text) {}

  void add(const std::string& label, std::string note, std::span<const double> lengths) {
    Bar& bar = bars_.emplace_back(Bar{label, std::move(note)});
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      if (lengths[i] > 0) {
        bar.parts.push_back(
            {lengths[i], shade(i), fmt::format("{}: {}", part_names_[i], unit_text_(lengths[i]))});
      }
    }
  }
  std::string html(std::string_view title) const {
    if (bars_.empty()) return "";
    std::string legend;
    for (std::size_t i = 0; i < part_names_.size(); ++i) legend += keyed(shade(i), part_names_[i]);
    return figure(title, bar_chart(title, bars_), legend);
  }

 private:
  // The first colours stand for runs.
  static std::size_t shade(std::size_t part) { return std::array{7, 5, 4, 3, 6}.at(part); }

  std::span<const char* const> part_names_;
  std::string (*unit_text_)(double);
  std::vector<Bar> bars_;
};

}  // namespace

std::string convergence_figure(std::span<const Contender> contenders) {
  std::vector<Curve> curves;
  std::string legend;
  for (const auto& [number, run, step] : contenders) {
    if (step->history.empty()) continue;
    curves.push_back({run->label, number, step->history});
    legend += keyed(number, run->label);
  }
  return curves.empty() ? "" : figure("Relative residual", convergence_chart(curves), legend);
}

std::string time_figure(std::span<const Contender> contenders) {
  StackedBars bars(phase_names, duration_text);
  for (const Contender& one : contenders) {
    std::array<double, phase_names.size()> seconds{};
    std::ranges::transform(one.step->phases, seconds.begin(), &SavedPhase::seconds);
    const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
    if (total > 0) bars.add(one.run->label, duration_text(total), seconds);
  }
  return bars.html("Time by phase");
}

std::string imbalance_figure(std::span<const Contender> contenders) {
  constexpr std::array parts{"work of the mean rank", "more on the busiest", "its time in MPI"};
  StackedBars bars(parts, duration_text);
  for (const Contender& one : contenders) {
    const SavedPhase& phase = one.step->phases[run_phase];
    const double busiest = phase.busy_seconds * phase.imbalance;
    if (busiest > 0) {
      bars.add(
          one.run->label, fmt::format("{:.2f}", phase.imbalance),
          std::array{phase.busy_seconds, busiest - phase.busy_seconds, phase.seconds - busiest});
    }
  }
  return bars.html("Rank imbalance in the run phase");
}

std::string memory_figure(std::span<const SavedRun> runs) {
  constexpr std::array parts{"the smallest rank", "more on the largest"};
  StackedBars bars(parts, bytes_text);
  for (const SavedRun& run : runs) {
    if (run.peak_memory_bytes.empty()) continue;
    const auto [least, most] = std::ranges::minmax(run.peak_memory_bytes);
    bars.add(run.label, fmt::format("{} to {}", bytes_text(least), bytes_text(most)),
             std::array{least, most - least});
  }
  return bars.html("Peak memory of a rank");
}

}  // namespace echelon::page
