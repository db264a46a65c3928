#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/report/step_report.hpp"
#include "options/settings/case.hpp"

// What is known of a step without running it.
namespace echelon {

struct DirectPlan;

struct VectorShape {
  GlobalIndex rows = 0;
  int columns = 1;
  bool complex = false;
};

// How a matrix comes into memory.
enum class Arrival { by_rows, by_columns, by_entries };

struct StepOutline {
  MatrixShape matrix;
  bool complex_matrix = false;
  Arrival arrival = Arrival::by_rows;
  Offset applied_nonzeros = 0;        // fewer than the matrix's, for a triangle
  std::optional<Triangle> triangle;   // of the matrix as stored
  std::optional<Triangle> lone_side;  // that has all the nonzeros beside the diagonal
  GlobalIndex input_rows = 0;
  VectorShape result;
  SolverOptions solver;                    // with `auto` resolved, if the matrix could be held
  std::string reason;                      // for what `auto` chose
  std::vector<SolverOptions> fallbacks;    // what `auto` would try if that fell short
  std::shared_ptr<const DirectPlan> plan;  // of a direct factor, if one was made
  std::vector<std::string> unchecked;
};

}  // namespace echelon
