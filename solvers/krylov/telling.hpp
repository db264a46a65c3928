#pragma once

#include "solvers/krylov/outcome.hpp"
#include "solvers/krylov/rounds.hpp"

// How the state of a solve's columns is told.
namespace echelon {

// For a column that fell short: how, in a few words.
std::string describe_stop(const ColumnRecord& column);

SolvePosition position_of(const std::vector<ColumnRecord>& columns, const Rules& rules);
SolveOutcome stopped_outcome(const std::vector<ColumnRecord>& columns);
// For columns that have all finished.
SolveOutcome final_outcome(const std::vector<ColumnRecord>& columns, const Rules& rules);

}  // namespace echelon
