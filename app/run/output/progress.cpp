#include "app/run/output/progress.hpp"

#include <algorithm>
#include <cmath>

#include "base/terminal.hpp"

namespace echelon {
namespace {

constexpr double redraw_seconds = 0.1;
constexpr double first_line_seconds = 5;
constexpr double longest_silence_seconds = 300;
constexpr int bar_width = 16;
// The times of a forecast's marks grow by this factor, and the paces between them may differ by it.
constexpr double mark_ratio = 1.5;

std::string time_left(std::optional<double> seconds) {
  if (!seconds) return "";
  const double left = std::ceil(*seconds);
  return left < 60 ? fmt::format(", {} s left", left)
                   : fmt::format(", {} left", duration_text(left));
}

}  // namespace

void Forecast::record(double fraction_done, double seconds) {
  // Other work has begun, such as a solve after its factorisation.
  if (fraction_done < now_.fraction) marks_ = {};
  now_ = {fraction_done, seconds};
  if (seconds < std::max(redraw_seconds, mark_ratio * marks_[2].seconds)) return;
  marks_ = {marks_[1], marks_[2], now_};
}

std::optional<double> Forecast::seconds_left() const {
  if (marks_[0].seconds == 0) return std::nullopt;
  const auto pace = [](Point from, Point to) {
    return (to.fraction - from.fraction) / (to.seconds - from.seconds);
  };
  const double earlier = pace(marks_[0], marks_[1]);
  const double later = pace(marks_[1], now_);
  if (!(earlier > 0 && later <= mark_ratio * earlier && earlier <= mark_ratio * later))
    return std::nullopt;
  return (1 - now_.fraction) / pace(marks_[0], now_);
}

void ProgressDisplay::phase(std::string_view name) {
  watch_ = {};
  forecast_ = {};
  next_due_ = on_terminal_ ? 0 : first_line_seconds;
  if (on_terminal_) log_.status(fmt::format("{}...", name));
}

bool ProgressDisplay::advance(double fraction_done, double seconds) {
  fraction_done_ = fraction_done;
  forecast_.record(fraction_done, seconds);
  if (!log_.prints() || seconds < next_due_) return false;
  next_due_ =
      seconds + (on_terminal_ ? redraw_seconds : std::min(seconds, longest_silence_seconds));
  return true;
}

void ProgressDisplay::show(std::string_view detail) {
  const std::string text = fmt::format("{:3.0f}%  {}{}", std::floor(100 * fraction_done_), detail,
                                       time_left(forecast_.seconds_left()));
  if (!on_terminal_) {
    log_.line(fmt::format("progress   {}", text));
    return;
  }
  const std::string filled(static_cast<std::size_t>(fraction_done_ * bar_width), '#');
  // A line that wraps cannot be redrawn.
  log_.status(fmt::format("[{:.<{}}] {}", filled, bar_width, text).substr(0, terminal_width() - 1));
}

void SolveProgress::start_repeat(std::int64_t repeat) {
  repeat_ = repeat;
  first_residual_.reset();
}

SolveObserver::Wish SolveProgress::look(const SolvePosition& position,
                                        const std::function<SolveState()>& /*state*/) {
  if (!first_residual_) first_residual_ = best_residual_ = position.relative_residual;
  best_residual_ = std::min(best_residual_, position.relative_residual);
  if (!progress_.advance(fraction_done(position))) return Wish::go_on;
  progress_.show(
      fmt::format("iteration {}, residual {:.1e}", position.iteration, position.relative_residual));
  return Wish::go_on;
}

double SolveProgress::fraction_done(const SolvePosition& position) const {
  const double first = first_residual_.value_or(0);
  const double by_residual =
      std::log(first / best_residual_) / std::log(first / position.relative_target);
  const double by_limit = static_cast<double>(position.iteration) /
                          static_cast<double>(std::max<std::int64_t>(max_iterations_, 1));
  // fmax passes over the NaN that a residual or a target of 0 can give.
  const double of_this_repeat = std::min(std::fmax(by_residual, by_limit), 1.0);
  return (static_cast<double>(repeat_) + of_this_repeat) / static_cast<double>(repeats_);
}

std::string duration_text(double seconds) {
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 60) return fmt::format("{:.3g} s", seconds);
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e15));
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace echelon
