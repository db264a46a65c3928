#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/log.hpp"

// Pieces of what the commands print.
namespace echelon {

// One line of a table of two columns.
inline void print(Log& log, std::string_view label, std::string_view text) {
  log.line(fmt::format("{:<11}{}", label, text));
}

// 1,234,567.
inline std::string grouped(std::int64_t number) {
  if (number < 1000) return std::to_string(number);
  return fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

inline std::string counted(std::int64_t number, std::string_view thing) {
  return fmt::format("{} {}{}", grouped(number), thing, number == 1 ? "" : "s");
}

// 1.5 GB.
inline std::string bytes_text(double bytes) {
  constexpr std::array units{"MB", "GB", "TB", "PB", "EB"};
  std::size_t unit = 0;
  for (bytes /= 1e6; bytes >= 999.5 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.3g} {}", bytes, units[unit]);
}

// Of a run that succeeded.
inline std::string verdict_text(bool validated, bool has_solve_without_estimate) {
  return fmt::format("ok, {}validated{}", validated ? "" : "not ",
                     has_solve_without_estimate ? "; only the residual was checked" : "");
}

}  // namespace echelon
