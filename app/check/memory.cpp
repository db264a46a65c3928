#include "app/check/memory.hpp"

#include <algorithm>
#include <map>

#include "engine/placement/placement.hpp"
#include "solvers/direct/plan.hpp"
#include "solvers/strategy/description.hpp"

namespace echelon {
namespace {

// The program, its libraries, MPI's buffers, and arrays rounded up to huge pages.
constexpr double program_bytes = 28e6;
// For each row of a product in extended precision, beside the value: a size, or a transpose's sums.
constexpr double row_size_bytes = 8;
constexpr double column_sums_bytes = 48;
// For each row, while a triangle's stages and levels are found.
constexpr double analysis_bytes = 12;

double csr_bytes(double rows, double nonzeros, double entry) {
  return rows * sizeof(Offset) + nonzeros * (entry + sizeof(LocalIndex));
}

// One rank's share of each thing that a step holds.
struct Parts {
  double as_read;
  double arrival;   // beside it, while it is read
  double widened;   // the complex copy of a real matrix
  double derived;   // a triangle or a transpose
  double deriving;  // a triangle on its way to be transposed
  double narrowed;  // the operator in single precision
  double placing;   // beside the operator, while it is renumbered
  double setup;     // the packed operator, or the solver
  double analysis;  // beside it, while it is made
  double input;     // with the guess, in double precision
  double operands;  // the further copies of the vectors during the run
  double result;
  double validation;
};

double arrival_bytes(Arrival arrival, double matrix, double nonzeros, double entry) {
  if (arrival == Arrival::by_rows) return 0;
  if (arrival == Arrival::by_columns) return matrix;
  return matrix + nonzeros * (2 * sizeof(GlobalIndex) + entry);
}

// The most of any rank. An ordering holds the sizes of the entries, their transpose and the union
// of the two, and RCM holds all of them on one rank. Then rows travel with 64-bit columns.
double placing_bytes(const Case& settings, double rows, double nonzeros, double entry, int ranks) {
  constexpr double numbering_bytes = 80;  // for each row
  const double weights = csr_bytes(rows, nonzeros, sizeof(double));
  const double ordering = weights * (1 + 3 * (settings.reorder == Reorder::rcm ? ranks : 1));
  const double letters = nonzeros * (sizeof(GlobalIndex) + entry) * (ranks > 1 ? 2 : 1);
  return std::max(ordering, csr_bytes(rows, nonzeros, entry) + letters + rows * numbering_bytes);
}

Parts parts_of_step(const Case& settings, const Step& step, const StepOutline& outline, int ranks) {
  const auto share = [ranks](std::int64_t count) { return static_cast<double>(count) / ranks; };
  const bool single = settings.precision == Precision::binary32;
  const bool transposes = step.transpose != Transpose::no;
  const bool trisolve = step.operation == Operation::trisolve;
  const double stored = outline.complex_matrix ? sizeof(Complex64) : sizeof(double);
  const double wide = outline.result.complex ? sizeof(Complex64) : sizeof(double);
  const double entry = single ? wide / 2 : wide;
  const double rows = share(outline.result.rows);
  const double nonzeros = share(outline.matrix.nonzeros);
  const double applied = share(outline.applied_nonzeros);
  const double inputs =
      share(outline.input_rows) * outline.result.columns * (step.initial_guess ? 2 : 1);

  Parts parts{.as_read = csr_bytes(share(outline.matrix.rows), nonzeros, stored)};
  parts.arrival = arrival_bytes(outline.arrival, parts.as_read, nonzeros, stored);
  if (wide != stored) parts.widened = csr_bytes(share(outline.matrix.rows), nonzeros, wide);
  if (trisolve || transposes) parts.derived = csr_bytes(rows, applied, wide);
  if (trisolve && transposes) parts.deriving = parts.derived;
  if (single) parts.narrowed = csr_bytes(rows, applied, entry);
  if (trisolve) parts.analysis = rows * analysis_bytes;
  parts.input = inputs * wide;
  parts.result = rows * outline.result.columns * entry;
  parts.operands = parts.result + (single ? inputs * entry : 0);
  if ((settings.reorder == Reorder::rcm || settings.reorder == Reorder::cells ||
       settings.partition == Partition::graph) &&
      may_renumber(step, outline.matrix.rows == outline.matrix.columns)) {
    // The old numbering is freed, unless it is the matrix that was read.
    parts.placing =
        parts.derived + parts.narrowed + placing_bytes(settings, rows, applied, entry, ranks);
    if (!single) parts.derived = csr_bytes(rows, applied, wide);
    parts.operands += inputs * entry;
  }
  if (step.operation == Operation::solve) {
    parts.setup = static_cast<double>(
        solver_bytes(outline.solver, static_cast<GlobalIndex>(rows), static_cast<Offset>(applied),
                     outline.result.columns, static_cast<std::size_t>(entry)));
    parts.setup += factor_bytes(outline, outline.solver, settings.precision, ranks);
  } else {
    // Packed column indices take between half a byte and four.
    parts.setup = applied * (entry + 2);
    parts.operands += std::max(inputs * entry, parts.result);
  }
  parts.validation = (single ? 2 * parts.result : 0) +
                     share(outline.matrix.columns) *
                         (2 * wide + (transposes ? column_sums_bytes : row_size_bytes));
  return parts;
}

// What a step finds in the store, and whether it must leave its matrix there.
struct Reuse {
  bool has_matrix;
  bool has_setup;
  bool leaves_matrix;
  bool leaves_setup;
  double set_up_before;  // the bytes of one for another matrix, which may be updated
};

// What a set-up keeps: a solver also has its own matrix, unless that is the one that was read.
double setup_bytes(const Step& step, const Parts& parts) {
  if (step.operation != Operation::solve) return parts.setup;
  for (const double own : {parts.narrowed, parts.derived, parts.widened}) {
    if (own > 0) return parts.setup + own;
  }
  return parts.setup;
}

// The largest of the phases, in the order that run_step takes them.
double step_peak(const Step& step, const Parts& parts, const Reuse& reuse, bool validates) {
  const double stored = reuse.leaves_matrix ? parts.as_read : 0;
  const double matrix = parts.widened > 0 ? stored + parts.widened : parts.as_read;
  const double kept = validates ? matrix : stored;
  const double applied = parts.derived > 0 ? kept + parts.derived : matrix;
  const double source = parts.narrowed > 0 ? kept + parts.narrowed : applied;
  const double found = reuse.has_setup ? setup_bytes(step, parts) : reuse.set_up_before;
  const double left = reuse.leaves_setup ? setup_bytes(step, parts) : 0;

  const double reading =
      found + parts.as_read + std::max(reuse.has_matrix ? 0 : parts.arrival, parts.widened);
  const double setting_up =
      reuse.has_setup ? 0
                      : std::max({matrix + parts.derived + parts.deriving, applied + parts.narrowed,
                                  matrix + parts.placing, source + parts.setup + parts.analysis});
  const double running =
      (step.operation == Operation::solve ? source : kept) + parts.setup + parts.operands;
  const double validating = validates ? left + kept + parts.result + parts.validation : 0;
  return parts.input + std::max({reading, setting_up, running, validating});
}

double total(const std::map<std::size_t, double>& kept) {
  double bytes = 0;
  for (const auto& entry : kept) bytes += entry.second;
  return bytes;
}

}  // namespace

double factor_bytes(const StepOutline& outline, const SolverOptions& rung, Precision precision,
                    int ranks) {
  if (rung.preconditioner.kind != PreconditionerKind::direct) return 0;
  const DirectOptions& direct = rung.preconditioner.direct;
  const bool single = precision == Precision::binary32 || direct.mixed_precision;
  const std::size_t entry =
      (single ? sizeof(float) : sizeof(double)) * (outline.result.complex ? 2 : 1);
  if (outline.plan) {
    return static_cast<double>(std::ranges::max(direct_peak_bytes(*outline.plan, ranks, entry)));
  }
  if (!direct.has_budget()) return 0;
  const auto rows = static_cast<double>(outline.result.rows);
  return std::min(static_cast<double>(direct.most_nonzeros), rows * rows) *
         static_cast<double>(entry) / ranks;
}

double estimate_peak_bytes(const Case& settings, const Sharing& sharing,
                           std::span<const StepOutline> outlines, int ranks) {
  // By their first user, as the store keeps them.
  std::map<std::size_t, double> matrices;
  std::map<std::size_t, double> setups;
  double handed_matrix = 0;  // which the latest solver that was left in a chain keeps
  double named_results = 0;
  double unnamed_result = 0;
  double peak = 0;
  for (std::size_t i = 0; i < outlines.size(); ++i) {
    const Step& step = settings.steps[i];
    const Parts parts = parts_of_step(settings, step, outlines[i], ranks);
    const Sharing::Users matrix = sharing.of_matrix(i);
    const Sharing::Users setup = sharing.of_chain(i);
    const auto found = setups.extract(setup.first);
    const bool reuses_setup = found && sharing.of_setup(i).first < i;
    const Reuse reuse{matrices.erase(matrix.first) > 0, reuses_setup, i < matrix.last,
                      i < setup.last, found && !reuses_setup ? found.mapped() + handed_matrix : 0};
    const double others = total(matrices) + total(setups) + named_results +
                          (step.uses_previous() ? unnamed_result : 0);
    peak = std::max(peak, others + step_peak(step, parts, reuse, settings.validation.enabled));

    if (reuse.leaves_matrix) matrices[matrix.first] = parts.as_read;
    if (reuse.leaves_setup) setups[setup.first] = setup_bytes(step, parts);
    if (reuse.leaves_setup && step.operation == Operation::solve) handed_matrix = parts.as_read;
    unnamed_result = step.name.empty() ? parts.result : 0;
    named_results += parts.result - unnamed_result;
    // The writer copies each dataset.
    if (i + 1 == outlines.size())
      peak = std::max(peak, 2 * named_results + unnamed_result + parts.result);
  }
  return program_bytes + peak;
}

}  // namespace echelon
