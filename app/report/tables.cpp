#include <algorithm>
#include <cmath>
#include <functional>

#include "app/report/markup.hpp"
#include "app/report/sections.hpp"
#include "app/run/output/progress.hpp"
#include "base/phrases.hpp"

namespace echelon::page {
namespace {

struct Cell {
  std::string text;
  std::string_view mood;  // good, bad or none
};

// A column for each run. A row whose cells are all empty is left out.
class RunTable {
 public:
  void add_column(std::size_t number, const std::string& label) {
    head_ += fmt::format("<th>{}</th>", keyed(number, label));
    ++columns_;
  }
  void add_row(std::string_view name, const std::function<Cell(std::size_t)>& cell_at) {
    std::string cells;
    bool has_text = false;
    for (std::size_t column = 0; column < columns_; ++column) {
      const Cell cell = cell_at(column);
      has_text = has_text || !cell.text.empty();
      cells += fmt::format("<td class=\"{}\">{}</td>", cell.mood, escaped(cell.text));
    }
    if (has_text) body_ += fmt::format("<tr><th>{}</th>{}</tr>\n", name, cells);
  }
  std::string html() const {
    if (body_.empty()) return "";
    constexpr int narrowest_column = 160;
    return fmt::format(
        "<div class=\"wide\"><table "
        "style=\"min-width:{}px\">\n<tr><th></th>{}</tr>\n{}</table></div>\n",
        (columns_ + 1) * narrowest_column, head_, body_);
  }

 private:
  std::size_t columns_ = 0;
  std::string head_;
  std::string body_;
};

RunTable table_of(std::span<const Contender> contenders) {
  RunTable table;
  for (const Contender& one : contenders) table.add_column(one.number, one.run->label);
  return table;
}

Cell verdict_cell(const SavedRun& run) {
  if (run.status != "ok") return {run.status, run.status == "stopped" ? "" : "bad"};
  const auto passed = [](const SavedStep& step) { return step.passed.value_or(false); };
  const bool validated = !run.steps.empty() && std::ranges::all_of(run.steps, passed);
  const bool lacks_estimate = std::ranges::any_of(run.steps, [](const SavedStep& step) {
    return !step.solver.empty() && !step.estimated_error;
  });
  return {verdict_text(validated, lacks_estimate), validated ? "good" : ""};
}

Cell hardware_cell(const SavedRun& run) {
  std::string text = counted(run.ranks, "rank");
  if (run.threads > 1) text += " of " + counted(run.threads, "thread");
  for (const std::string& word : {run.backend, run.device, run.kernels, run.precision}) {
    if (!word.empty()) text += ", " + word;
  }
  return {text};
}

Cell matrix_cell(const SavedStep& step) {
  if (step.rows == 0) return {};
  return {fmt::format("{} × {}, {}", grouped(step.rows), grouped(step.columns),
                      counted(step.nonzeros, "nonzero"))};
}

Cell iterations_cell(const SavedStep& step) {
  if (step.solver.empty()) return {};
  return {
      fmt::format("{}{}, to a residual of {:.2e}", grouped(step.iterations),
                  step.resumed_from > 0 ? " (resumed at " + grouped(step.resumed_from) + ")" : "",
                  step.relative_residual)};
}

Cell factor_cell(const SavedStep& step) {
  if (step.factor_nonzeros == 0) return {};
  return {
      fmt::format("{}, {:.2g} flops", counted(step.factor_nonzeros, "nonzero"), step.factor_flops)};
}

Cell error_cell(const SavedStep& step) {
  if (step.solver.empty()) return {};
  return {(step.estimated_error ? fmt::format("{:.1e}", *step.estimated_error) : "none made") +
          (step.singular ? ", beside the null space" : "")};
}

Cell validation_cell(const SavedStep& step) {
  if (!step.passed) return {"not validated"};
  return {fmt::format("{}, backward error {:.1e}", *step.passed ? "passed" : "FAILED",
                      step.backward_error),
          *step.passed ? "good" : "bad"};
}

bool looks_like_same_problem(const SavedStep& a, const SavedStep& b) {
  const bool both_hashed = !a.matrix_hash.empty() && !b.matrix_hash.empty();
  if (both_hashed && a.matrix_hash != b.matrix_hash) return false;
  return std::tie(a.operation, a.rows, a.columns, a.nonzeros) ==
         std::tie(b.operation, b.rows, b.columns, b.nonzeros);
}

Cell bits_cell(const Contender& one, const Contender& base) {
  if (one.step->hash.empty()) return {"no result"};
  if (&one == &base) return {"the reference"};
  if (base.step->hash.empty()) return {"the reference has no result"};
  if (!looks_like_same_problem(*one.step, *base.step)) return {"another problem"};
  return one.step->hash == base.step->hash ? Cell{"the same", "good"} : Cell{"different", "bad"};
}

// Why its time says nothing about speed. Empty if it does.
std::string_view why_untimed(const Contender& one) {
  if (one.run->device == "emulated") return "emulated";
  if (one.step->resumed_from > 0) return "resumed";
  const bool ended_here = one.run->status != "ok" && one.step == &one.run->steps.back();
  const bool finished = !ended_here && !one.step->hash.empty() && one.step->fastest_repeat > 0;
  return finished ? "" : "unfinished";
}

Cell speed_up_cell(const Contender& one, const Contender& base) {
  if (const auto why = why_untimed(one); !why.empty()) return {fmt::format("none: {}", why)};
  if (&one == &base) return {"the reference"};
  if (const auto why = why_untimed(base); !why.empty()) {
    return {fmt::format("none: the reference is {}", why)};
  }
  if (!looks_like_same_problem(*one.step, *base.step)) return {"none: another problem"};
  const auto with_setup = [](const SavedStep& step) {
    return step.phases[setup_phase].seconds + step.fastest_repeat;
  };
  return {fmt::format("{:.2f}×, and {:.2f}× with set-up",
                      base.step->fastest_repeat / one.step->fastest_repeat,
                      with_setup(*base.step) / with_setup(*one.step))};
}

Cell phase_cell(const SavedPhase& phase) {
  if (std::isnan(phase.seconds) || phase.seconds == 0) return {};
  std::string text = duration_text(phase.seconds);
  if (phase.gigabytes_per_second > 0)
    text += fmt::format(", {:.3g} GB/s", phase.gigabytes_per_second);
  if (phase.imbalance > 0) text += fmt::format(", imbalance {:.2f}", phase.imbalance);
  return {text};
}

}  // namespace

std::string runs_table(std::span<const SavedRun> runs) {
  RunTable table;
  for (std::size_t i = 0; i < runs.size(); ++i) table.add_column(i, runs[i].label);
  table.add_row("verdict", [&](std::size_t i) { return verdict_cell(runs[i]); });
  table.add_row("ran on", [&](std::size_t i) { return hardware_cell(runs[i]); });
  table.add_row("software", [&](std::size_t i) {
    const SavedRun& run = runs[i];
    return Cell{"Echelon " + run.version +
                (run.transport.empty() ? "" : ", MPI over " + run.transport)};
  });
  return table.html();
}

std::string step_table(std::span<const Contender> contenders) {
  RunTable table = table_of(contenders);
  const auto add = [&](std::string_view name, Cell (*cell_of)(const SavedStep&)) {
    table.add_row(name, [&](std::size_t i) { return cell_of(*contenders[i].step); });
  };
  add("matrix", matrix_cell);
  add("matrix hash", [](const SavedStep& step) { return Cell{step.matrix_hash}; });
  add("operation", [](const SavedStep& step) {
    return Cell{step.operation + (step.solver.empty() ? "" : ", " + step.solver)};
  });
  add("factor", factor_cell);
  add("iterations", iterations_cell);
  add("estimated error", error_cell);
  add("validation", validation_cell);
  add("result hash", [](const SavedStep& step) { return Cell{step.hash}; });
  if (contenders.size() > 1) {
    table.add_row("bits", [&](std::size_t i) { return bits_cell(contenders[i], contenders[0]); });
    table.add_row("speed-up",
                  [&](std::size_t i) { return speed_up_cell(contenders[i], contenders[0]); });
  }
  return table.html();
}

std::string phases_table(std::span<const Contender> contenders) {
  RunTable table = table_of(contenders);
  for (std::size_t phase = 0; phase < phase_names.size(); ++phase) {
    table.add_row(phase_names.at(phase),
                  [&](std::size_t i) { return phase_cell(contenders[i].step->phases.at(phase)); });
  }
  return table.html();
}

}  // namespace echelon::page
