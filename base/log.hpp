#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace echelon {

// What a run tells its user. Every rank may call it; only one that was made to print does.
class Log {
 public:
  enum class Level { silent, warnings, all };

  // Hears each note and warning, whatever the level.
  using Listener = std::function<void(const std::string& text, bool is_warning)>;

  explicit Log(Level level = Level::silent) : level_(level) {}

  // A plain line on standard output.
  void line(std::string_view text);
  // Something Echelon decided or noticed: printed as "note: ..." and kept for the report.
  void note(std::string_view text, bool names_row = false);
  // Printed as "warning: ..." on standard error, even when quiet, and kept for the report.
  void warn(std::string_view text);
  // A line that the next output overwrites, for progress on a terminal. Empty text clears it.
  void status(std::string_view text);

  bool prints() const { return level_ == Level::all; }
  const std::vector<std::string>& notices() const { return notices_; }
  void clear_notices() { notices_.clear(); }
  // How many notes have named a row.
  int rows_named() const { return rows_named_; }
  void set_listener(Listener listener) { listener_ = std::move(listener); }

 private:
  Level level_;
  bool status_shown_ = false;
  std::vector<std::string> notices_;
  int rows_named_ = 0;
  Listener listener_;
};

}  // namespace echelon
