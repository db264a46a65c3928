#include "base/log.hpp"

#include <cstdio>

#include "base/error.hpp"

namespace echelon {
namespace {

void put(std::FILE* stream, const std::string& text) {
  std::fputs(text.c_str(), stream);
  std::fflush(stream);
}

}  // namespace

void Log::line(std::string_view text) {
  if (!prints()) return;
  status({});
  put(stdout, printable(text) + '\n');
}

void Log::note(std::string_view text, bool names_row) {
  notices_.emplace_back(text);
  if (names_row) ++rows_named_;
  if (listener_) listener_(notices_.back(), false);
  line(fmt::format("note: {}", text));
}

void Log::warn(std::string_view text) {
  notices_.emplace_back(text);
  if (listener_) listener_(notices_.back(), true);
  if (level_ == Level::silent) return;
  status({});
  put(stderr, fmt::format("warning: {}\n", printable(text)));
}

void Log::status(std::string_view text) {
  if (!prints() || (text.empty() && !status_shown_)) return;
  put(stdout, "\r\033[K" + printable(text));
  status_shown_ = !text.empty();
}

}  // namespace echelon
