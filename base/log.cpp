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

void Log::note(std::string_view text) {
  notices_.emplace_back(text);
  line(fmt::format("note: {}", text));
}

void Log::warn(std::string_view text) {
  notices_.emplace_back(text);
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
