#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace echelon {

enum class ExitCode : int {
  ok = 0,
  bug = 1,
  bad_input = 2,  // command line, case or input file
  numerical = 3,  // no convergence, breakdown, zero pivot, a result that is not finite
  mismatch = 4,   // validation or comparison failed
  machine = 5,    // library or GPU missing, out of memory, disk full
  stopped = 75,   // stopped early on request
};

// A failure that ends the command. The message names the place, what was found and what to do,
// and has no "error:" in front.
class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message, bool shared = false)
      : std::runtime_error(message), code_(code), shared_(shared) {}

  ExitCode code() const { return code_; }
  // Whether the machine or Echelon is at fault, and not the input.
  bool is_grave() const { return code_ == ExitCode::machine || code_ == ExitCode::bug; }
  // True when every rank is known to hold this same error.
  bool shared() const { return shared_; }
  // The same error with "place: " in front, for the caller that knows the file.
  Error at(std::string_view place) const;

  // The same error with other advice, which is all after its first line.
  Error advising(std::string_view advice) const;

  // The same error, with a row's number in place of the message's "<row>" or of the row that it
  // named before. Whoever has renumbered the rows can so put the input's number back.
  Error in_row(std::int64_t row) const;
  std::optional<std::int64_t> row() const { return row_; }

  // As bytes for another rank, where it arrives as shared.
  std::string packed() const;
  static Error unpacked(std::string_view bytes);

 private:
  ExitCode code_;
  bool shared_;
  std::optional<std::int64_t> row_;
  std::size_t row_position_ = 0;  // in the message
};

template <class... Args>
Error bad_input(fmt::format_string<Args...> text, Args&&... args) {
  return {ExitCode::bad_input, fmt::format(text, std::forward<Args>(args)...)};
}

template <class... Args>
Error numerical_error(fmt::format_string<Args...> text, Args&&... args) {
  return {ExitCode::numerical, fmt::format(text, std::forward<Args>(args)...)};
}

template <class... Args>
Error machine_error(fmt::format_string<Args...> text, Args&&... args) {
  return {ExitCode::machine, fmt::format(text, std::forward<Args>(args)...)};
}

// For a failed system call: bad input if another name or other permissions would cure it, and
// otherwise the machine's fault.
ExitCode exit_code_for(int error_number);

// Whatever exception is being handled, as an Error. Call it only inside a catch block.
Error current_error();

// Text made safe for a terminal: control characters other than the newline become '?'.
std::string printable(std::string_view text);

// Writes "error: message" to standard error. A stop on request is no error, and has no such word.
void print_error(const Error& error);

}  // namespace echelon
