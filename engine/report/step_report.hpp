#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/report/measure.hpp"
#include "engine/validation/validation.hpp"
#include "solvers/krylov/outcome.hpp"

// What one operation did. It is filled in as the work goes, so that a failure can report how far it
// came.
namespace echelon {

// The slowest rank's.
struct Seconds {
  double read = 0;
  double setup = 0;
  double run = 0;  // all repeats
  double fastest_repeat = 0;
  double checkpoint_stall = 0;
  double validate = 0;
  double write = 0;
};

struct Loads {
  PhaseLoad read;
  PhaseLoad setup;
  PhaseLoad run;
  PhaseLoad validate;
  PhaseLoad write;
};

// The entries of a vector that ranks receive from each other for one application of a matrix.
struct HaloSize {
  std::int64_t entries = 0;   // on all ranks
  std::int64_t messages = 0;  // in a product
  std::int64_t most_neighbours = 0;
};

// Where the rows of a step's operator went.
struct Distribution {
  Partition partition = Partition::rows;  // never `auto`
  Reorder reorder = Reorder::none;        // likewise
  HaloSize halo_as_read;
  HaloSize halo;
};

struct MatrixShape {
  GlobalIndex rows = 0;
  GlobalIndex columns = 0;
  Offset nonzeros = 0;
};

struct SolveReport {
  SolverOptions options;  // with every `auto` resolved
  SolveOutcome outcome;
  std::int64_t resumed_from = 0;

  // The first column that fell short or, if none did, the one that took longest.
  const ColumnOutcome& leading_column() const;
  std::int64_t iterations() const;   // the most of any column
  double relative_residual() const;  // the largest
  // The largest, if every column has one.
  std::optional<double> estimated_error() const;
  std::optional<double> inconsistency() const;
};

struct ResultSummary {
  std::vector<double> column_norms;
  std::uint64_t hash = 0;

  double norm() const;  // over all columns
};

struct StepReport {
  std::string name;
  Operation operation = Operation::spmv;
  std::int64_t repeat = 1;
  std::optional<MatrixShape> matrix;  // as read
  std::uint64_t matrix_hash = 0;
  bool complex = false;
  bool reused_matrix = false;  // from an earlier step
  bool reused_setup = false;
  bool updated_setup = false;  // from that of another matrix of the same pattern
  std::optional<Triangle> triangle;
  std::optional<Distribution> distribution;
  std::optional<SolveReport> solve;
  std::optional<double> estimated_error;  // also of a step that was skipped
  std::int64_t bytes_moved = 0;           // by all ranks in one repeat, at the least
  std::optional<GpuWork> gpu;             // of the busiest rank in one repeat
  std::optional<ResultSummary> result;
  std::optional<Validation> validation;
  Seconds seconds;
  Loads loads;
  std::string from_earlier_launch;  // for a step that was skipped: the JSON that it got then

  bool fell_short() const { return solve && solve->outcome.status != SolveStatus::converged; }
  double gigabytes_per_second() const;
};

}  // namespace echelon
