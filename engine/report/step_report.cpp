#include "engine/report/step_report.hpp"

#include <algorithm>
#include <cmath>

namespace echelon {
namespace {

std::optional<double> largest_of_all(const std::vector<ColumnOutcome>& columns,
                                     std::optional<double> ColumnOutcome::*figure) {
  double largest = 0;
  for (const ColumnOutcome& column : columns) {
    const std::optional<double>& own = column.*figure;
    if (!own) return std::nullopt;
    largest = std::max(largest, *own);
  }
  return largest;
}

}  // namespace

std::optional<double> SolveReport::estimated_error() const {
  return largest_of_all(outcome.columns, &ColumnOutcome::estimated_error);
}

std::optional<double> SolveReport::inconsistency() const {
  return largest_of_all(outcome.columns, &ColumnOutcome::inconsistency);
}

const ColumnOutcome& SolveReport::leading_column() const {
  const auto short_one = std::ranges::find_if(outcome.columns, [](const ColumnOutcome& column) {
    return column.status != SolveStatus::converged;
  });
  if (short_one != outcome.columns.end()) return *short_one;
  return *std::ranges::max_element(outcome.columns, {}, &ColumnOutcome::iterations);
}

std::int64_t SolveReport::iterations() const {
  return std::ranges::max_element(outcome.columns, {}, &ColumnOutcome::iterations)->iterations;
}

double SolveReport::relative_residual() const {
  double largest = 0;
  for (const ColumnOutcome& column : outcome.columns) {
    if (std::isnan(column.relative_residual)) return column.relative_residual;
    largest = std::max(largest, column.relative_residual);
  }
  return largest;
}

double ResultSummary::norm() const {
  double total = 0;
  for (const double column_norm : column_norms) total = hypotenuse(total, column_norm);
  return total;
}

double StepReport::gigabytes_per_second() const {
  if (seconds.fastest_repeat <= 0) return 0;
  return static_cast<double>(bytes_moved) / seconds.fastest_repeat / 1e9;
}

}  // namespace echelon
