#include "solvers/krylov/telling.hpp"

#include <algorithm>
#include <stdexcept>

namespace echelon {
namespace {

struct StopReason {
  SolveStatus status;
  std::string_view word;  // for the report
  std::string_view what;
  std::string_view advice;
};

StopReason reason_for(Stop stop) {
  switch (stop) {
    case Stop::converged:
      return {SolveStatus::converged, "converged", "converged", ""};
    case Stop::limit:
      return {SolveStatus::not_converged, "limit", "no convergence within the iteration limit",
              "raise `solver.max_iterations`"};
    case Stop::stagnation:
    case Stop::too_slow:
      return {SolveStatus::not_converged, "stagnation",
              "no convergence, the residual has stagnated",
              "check whether the system has a solution"};
    case Stop::below_rounding:
      return {SolveStatus::not_converged, "stagnation",
              "no convergence, rounding forbids this tolerance", ""};
    case Stop::ill_conditioned:
      return {SolveStatus::not_converged, "ill_conditioned", "", ""};
    case Stop::inconsistent:
      return {SolveStatus::not_converged, "inconsistent", "", ""};
    case Stop::indefinite_matrix:
      return {
          SolveStatus::breakdown, "indefinite_matrix",
          "breakdown, the matrix is indefinite or singular",
          "CG needs a definite matrix: choose minres or gmres as `solver.method`, or leave it out"};
    case Stop::indefinite_preconditioner:
      return {SolveStatus::breakdown, "indefinite_preconditioner",
              "breakdown, the preconditioner is indefinite",
              "choose another `solver.preconditioner`"};
    case Stop::breakdown:
      return {SolveStatus::breakdown, "breakdown", "breakdown, the method had to divide by zero",
              "choose another `solver.method`, or check whether the matrix is singular"};
    case Stop::not_finite:
      return {SolveStatus::breakdown, "not_finite", "breakdown, a value overflowed or became NaN",
              "scale the matrix, check the `initial_guess`, or choose another "
              "`solver.preconditioner`"};
    case Stop::running:
    case Stop::small_residual:
    case Stop::end_of_cycle:
      break;
  }
  throw std::logic_error("a solve ended without a verdict");
}

// The next larger number of one significant digit.
double rounded_up(double size) {
  const double unit = std::pow(10.0, std::floor(std::log10(size)));
  return (std::floor(size / unit) + 1) * unit;
}

std::string accuracy_message(const ColumnRecord& column, double accuracy) {
  const std::string reached =
      column.estimate < unknown_size
          ? fmt::format("the estimated error is {:.2g}, and `accuracy` is {:g}", column.estimate,
                        accuracy)
          : fmt::format(
                "no correction could be completed, and the last changed the answer by {:.2g}",
                column.last_change);
  const double accepting = column.estimate < 0.9 ? rounded_up(column.estimate) : 1;
  return fmt::format(
      "the system is too ill-conditioned: after {} iterations the residual is small, but {}\n"
      "  {}; if the matrix is singular, give its `nullspace`",
      column.progress.iteration, reached,
      accepting < 1
          ? fmt::format("`solver.accuracy: {:.0e}` accepts such an answer", accepting)
          : "`solver.accuracy: off` accepts an answer by its residual, however wrong it is");
}

std::string inconsistency_message(const ColumnRecord& column, const Rules& rules) {
  const Standing& standing = column.standing;
  const bool by_pivots =
      rules.options.singular_factor && standing.residual.plain > standing.null_part.plain;
  const Norms part = by_pivots ? standing.residual : standing.null_part;
  const double share = std::max(column.relative(part.plain), part.weighted / column.b.weighted);
  const std::string advice =
      rules.options.projects() && !by_pivots
          ? "scale the rows alike, so that `nullspace` can leave that part out"
          : fmt::format(
                "{} to leave that part out;\n  if the matrix is only within rounding of a singular "
                "one, add `nullspace: none`",
                by_pivots ? "give all null vectors as `nullspace`" : "add `nullspace: constant`");
  return fmt::format(
      "the system is inconsistent: the matrix is singular, and {} {:.0e} of the right-hand side "
      "lies outside its range\n  check the loads and boundary conditions, or {}",
      by_pivots ? "up to" : "about", std::min(share, 1.0), advice);
}

std::string message_for(const ColumnRecord& column, const ColumnOutcome& outcome,
                        const Rules& rules) {
  const Stop stop = column.progress.stop;
  if (stop == Stop::inconsistent) return inconsistency_message(column, rules);
  if (stop == Stop::ill_conditioned) {
    return accuracy_message(column, rules.options.accuracy.value_or(0));
  }
  const StopReason reason = reason_for(stop);
  std::string figures = fmt::format("the true relative residual is {:.3g}, and the target {:.3g}",
                                    outcome.relative_residual, column.tolerance);
  std::string advice(reason.advice);
  if (stop == Stop::below_rounding) {
    advice = fmt::format(
        "use `solver.rtol: {:.0e}`, or leave `rtol` and `atol` out to stop on the error",
        rounded_up(2 * outcome.relative_residual));
  } else if (residual_passes(column, rules)) {
    advice += ", or add `solver.accuracy: off`";
    figures += column.estimate < unknown_size
                   ? fmt::format(", but the estimated error is {:.2g}", column.estimate)
                   : ", but the error is not yet measured";
  } else if (outcome.relative_residual <= column.tolerance) {
    figures += fmt::format(", but with its rows weighted it is {:.3g}",
                           column.standing.residual.weighted / column.b.weighted);
  }
  return fmt::format("{}: after {} iterations {}\n  {}", reason.what, outcome.iterations, figures,
                     advice);
}

ColumnOutcome outcome_of(const ColumnRecord& column, const Rules& rules) {
  const Stop stop = column.progress.stop;
  const StopReason reason = reason_for(stop);
  const Standing& standing = column.standing;
  const bool projects = rules.system.leaves_out;
  ColumnOutcome outcome{reason.status, std::string(reason.word), column.progress.iteration,
                        column.relative(projects ? standing.residual.plain : standing.whole_plain),
                        column.history};
  if (column.estimate < unknown_size) {
    outcome.estimated_error = column.estimate;
  } else if (stop == Stop::ill_conditioned && column.last_change > rules.options.accuracy) {
    outcome.estimated_error = column.last_change;
  }
  if (projects) outcome.inconsistency = column.relative(standing.null_part.plain);
  outcome.may_gain =
      may_try_again(column) && stop != Stop::not_finite && stop != Stop::ill_conditioned;
  return outcome;
}

}  // namespace

std::string describe_stop(const ColumnRecord& column) {
  const Stop stop = column.progress.stop;
  std::string words(stop == Stop::too_slow ? "too slow" : reason_for(stop).word);
  std::replace(words.begin(), words.end(), '_', ' ');
  if (stop == Stop::ill_conditioned) words = "no accurate correction";
  return fmt::format("{} at iteration {}, with a residual of {:.2g}", words,
                     column.progress.iteration, column.relative(column.standing.residual.plain));
}

SolvePosition position_of(const std::vector<ColumnRecord>& columns, const Rules& rules) {
  SolvePosition position{0, 0, 0};
  for (const ColumnRecord& column : columns) {
    position.iteration = std::max(position.iteration, column.progress.iteration);
    const double residual = column.relative(column.progress.plain);
    if (column.finished || residual < position.relative_residual) continue;
    position.relative_residual = residual;
    position.relative_target = column.tolerance * (rules.options.accuracy ? 1e-2 : 1);
  }
  return position;
}

SolveOutcome stopped_outcome(const std::vector<ColumnRecord>& columns) {
  SolveOutcome outcome{SolveStatus::stopped, "stopped on request"};
  for (const ColumnRecord& column : columns) {
    outcome.columns.push_back({SolveStatus::stopped, "stopped", column.progress.iteration,
                               column.relative(column.progress.plain), column.history});
  }
  return outcome;
}

SolveOutcome final_outcome(const std::vector<ColumnRecord>& columns, const Rules& rules) {
  SolveOutcome outcome;
  std::optional<std::size_t> told;
  for (std::size_t c = 0; c < columns.size(); ++c) {
    const ColumnOutcome& column = outcome.columns.emplace_back(outcome_of(columns[c], rules));
    if (column.status == SolveStatus::converged) continue;
    // One `accuracy` has to accept all columns.
    const bool is_worse = told && columns[*told].progress.stop == Stop::ill_conditioned &&
                          columns[c].progress.stop == Stop::ill_conditioned &&
                          columns[c].estimate > columns[*told].estimate;
    if (!told || is_worse) told = c;
  }
  if (!told) return outcome;
  outcome.status = outcome.columns[*told].status;
  outcome.message =
      (columns.size() > 1 ? fmt::format("right-hand side {} (counting from 0): ", *told) : "") +
      message_for(columns[*told], outcome.columns[*told], rules);
  return outcome;
}

}  // namespace echelon
