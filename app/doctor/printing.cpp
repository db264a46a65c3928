#include "app/doctor/printing.hpp"

#include <algorithm>
#include <sstream>

#include "app/run/output/progress.hpp"
#include "base/phrases.hpp"

namespace echelon::doctor {
namespace {

std::string spaced(std::string key) {
  for (const std::string_view unit : {"_bytes", "_seconds"}) {
    if (key.ends_with(unit)) key.resize(key.size() - unit.size());
  }
  std::ranges::replace(key, '_', ' ');
  return key;
}

// The end of a key gives the unit.
std::string fact_text(const std::string& key, const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (key.ends_with("_bytes")) return bytes_text(value.get<double>());
  if (key.ends_with("_seconds")) return duration_text(value.get<double>());
  if (!value.is_structured()) return to_text(value);
  if (value.contains("available")) return value.value("hint", "works");
  std::string text;
  for (const auto& [name, member] : value.items()) {
    if (!text.empty()) text += ", ";
    if (value.is_object()) text += spaced(name) + " ";
    text += fact_text(name, member);
  }
  return text;
}

void print_lines(Log& log, std::string_view label, const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line); label = "") print(log, label, line);
}

void print_part(const std::string& name, const Json& part, Log& log) {
  std::string text = part.contains("hint") ? "not available: " + part.value("hint", "") + "\n" : "";
  for (const auto& [key, value] : part.items()) {
    if (key == "available" || key == "hint") continue;
    if (!value.is_structured() || value.empty() || !value.front().is_object()) {
      text += fmt::format("{}: {}\n", spaced(key), fact_text(key, value));
      continue;
    }
    for (const auto& [row_name, row] : value.items()) {
      text += fmt::format("{}: {}\n", value.is_object() ? row_name : "device", fact_text("", row));
    }
  }
  print_lines(log, name, text);
}

void print_network(const Json& network, Log& log) {
  std::string text;
  for (const auto& [key, link] : network.items()) {
    if (!link.is_object()) continue;
    text += fmt::format("{}, ranks 0 and {}: latency {}, {:.3g} GB/s\n", spaced(key),
                        link.value("partner", 0), duration_text(link.value("latency_seconds", 0.0)),
                        link.value("gigabytes_per_second", 0.0));
  }
  if (network.contains("reduction_seconds")) {
    text += "a sum over all ranks: " + duration_text(network.value("reduction_seconds", 0.0));
  }
  print_lines(log, "network", text);
}

}  // namespace

void print_answer(const Json& answer, Log& log) {
  for (const auto& [name, part] : answer.items()) {
    if (part.contains("available")) print_part(name, part, log);
  }
  for (const Json& rank : answer["ranks"]) {
    print(log, fmt::format("rank {}", rank.value("rank", 0)),
          fmt::format("on {}, CPUs {}, {}, {}", rank.value("host", ""), rank.value("cpus", ""),
                      counted(rank.value("threads", 1), "thread"),
                      rank["gpu"].is_null() ? "no GPU" : rank.value("gpu", "")));
  }
  print_network(answer["network"], log);
  const Json& problems = answer["problems"];
  for (const Json& problem : problems) {
    print_lines(log, "problem", problem.value("problem", "") + "\n  " + problem.value("fix", ""));
  }
  print(log, "verdict",
        problems.empty() ? "no problems" : counted(std::ssize(problems), "problem"));
}

}  // namespace echelon::doctor
