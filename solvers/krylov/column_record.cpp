#include "solvers/krylov/column_record.hpp"

namespace echelon {
namespace {

template <class Record, class Visit>
void for_each_stored(Record& column, Visit visit) {
  visit("iteration", column.progress.iteration);
  visit("target", column.progress.target);
  visit("plain_share", column.progress.gauge.plain_share);
  visit("residual", column.progress.residual);
  visit("plain_residual", column.progress.plain);
  visit("best_residual", column.progress.saved_residual);
  visit("stop", column.progress.stop);
  visit("mark_iteration", column.progress.mark_iteration);
  visit("mark_residual", column.progress.mark_residual);
  visit("exponent", column.exponent);
  visit("finished", column.finished);
  visit("milestone_residual", column.milestone_residual);
  visit("idle_restarts", column.idle_restarts);
  visit("kept_residual", column.kept_residual);
  visit("has_kept", column.has_kept);
  visit("round", column.round);
  visit("round_start", column.round_start);
  visit("measuring", column.measuring);
  visit("round_plain", column.standing.residual.plain);
  visit("round_weighted", column.standing.residual.weighted);
  visit("null_plain", column.standing.null_part.plain);
  visit("null_weighted", column.standing.null_part.weighted);
  visit("floor_plain", column.standing.floor.plain);
  visit("floor_weighted", column.standing.floor.weighted);
  visit("whole_plain", column.standing.whole_plain);
  visit("rows_pass", column.standing.rows_pass);
  visit("idle_rounds", column.idle_rounds);
  visit("least_change", column.least_change);
  visit("amplification", column.amplification);
  visit("estimate", column.estimate);
  visit("last_change", column.last_change);
}

}  // namespace

void save_columns(const std::vector<ColumnRecord>& columns, StateNumbers& numbers) {
  std::vector<double>& histories = numbers["history"];
  for (const ColumnRecord& column : columns) {
    for_each_stored(column, [&](const char* name, auto value) {
      numbers[name].push_back(static_cast<double>(value));
    });
    histories.insert(histories.end(), column.history.begin(), column.history.end());
  }
}

void restore_columns(const StateNumbers& numbers, std::vector<ColumnRecord>& columns) {
  restore_iterations(numbers, columns);
  for (std::size_t c = 0; c < columns.size(); ++c) {
    for_each_stored(columns[c], [&]<class Field>(const char* name, Field& field) {
      field = static_cast<Field>(saved_numbers(numbers, name, columns.size())[c]);
    });
  }
}

void restore_iterations(const StateNumbers& numbers, std::vector<ColumnRecord>& columns) {
  std::size_t history_count = 0;
  for (std::size_t c = 0; c < columns.size(); ++c) {
    const auto saved = [&](const char* name) {
      return saved_numbers(numbers, name, columns.size())[c];
    };
    columns[c].progress.iteration = static_cast<std::int64_t>(saved("iteration"));
    columns[c].finished = saved("finished") != 0;
    history_count += columns[c].progress.iteration + 1;
  }
  auto next = saved_numbers(numbers, "history", history_count).begin();
  for (ColumnRecord& column : columns) {
    column.history.assign(next, next + column.progress.iteration + 1);
    next += column.progress.iteration + 1;
  }
}

const std::vector<double>& saved_numbers(const StateNumbers& numbers, const std::string& name,
                                         std::size_t count) {
  const auto found = numbers.find(name);
  if (found == numbers.end() || found->second.size() != count) {
    throw bad_input(
        "the saved state does not fit this solve: `{}` should hold {} numbers\n"
        "  start afresh with `restart: never`",
        name, count);
  }
  return found->second;
}

}  // namespace echelon
