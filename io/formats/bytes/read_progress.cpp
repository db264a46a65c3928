#include "io/formats/bytes/read_progress.hpp"

#include <fmt/core.h>

#include "base/terminal.hpp"

namespace echelon {
namespace {

constexpr std::chrono::milliseconds status_interval{250};
constexpr std::chrono::milliseconds line_interval{3000};

}  // namespace

ReadProgress::ReadProgress(Log& log) : log_(log), in_place_(output_is_terminal()) {}

void ReadProgress::show(std::int64_t done, std::int64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_shown_ < (in_place_ ? status_interval : line_interval)) return;
  last_shown_ = now;
  const std::string text = fmt::format("reading: {}%", total > 0 ? 100 * done / total : 100);
  if (in_place_) {
    log_.status(text);
  } else {
    log_.line(text);
  }
}

}  // namespace echelon
