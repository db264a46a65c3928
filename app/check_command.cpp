#include "app/check_command.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "app/check/memory.hpp"
#include "app/check/step_check.hpp"
#include "app/run/output/output_claim.hpp"
#include "app/run/output/summary.hpp"
#include "app/run/sequence.hpp"
#include "base/phrases.hpp"
#include "comm/layout_limit.hpp"
#include "solvers/direct/facts.hpp"
#include "solvers/direct/plan.hpp"
#include "solvers/strategy/description.hpp"

namespace echelon {
namespace {

std::string solver_text(const SolverOptions& solver) {
  return fmt::format("{}, {}rtol {:g}, atol {:g}, at most {}", describe(solver),
                     solver.accuracy ? fmt::format("accuracy {:g}, ", *solver.accuracy) : "",
                     solver.rtol, solver.atol, counted(solver.max_iterations, "iteration"));
}

void print_outline(Log& log, const Step& given, Precision precision, const StepOutline& outline,
                   int ranks) {
  Step step = given;
  step.triangle.side = outline.triangle;
  print_step_header(log, step, precision,
                    {.matrix = outline.matrix, .complex = outline.result.complex});
  note_lone_triangle(step, outline.lone_side, log);
  print(log, "vectors",
        fmt::format("{} of length {}", outline.result.columns, grouped(outline.input_rows)));
  if (step.operation == Operation::solve) print(log, "solver", solver_text(outline.solver));
  if (!outline.reason.empty()) print(log, "reason", outline.reason);
  if (outline.plan && outline.solver.preconditioner.kind == PreconditionerKind::direct) {
    const DirectPlan& plan = *outline.plan;
    print(log, "factor",
          fmt::format("{}, {} per rank",
                      factor_text({.nonzeros = plan.nonzeros(),
                                   .flops = plan.flops(),
                                   .ordering = plan.analysis.ordering,
                                   .matched = plan.is_matched()}),
                      bytes_text(factor_bytes(outline, outline.solver, precision, ranks))));
  }
  for (const SolverOptions& rung : outline.fallbacks) print(log, "fallback", describe(rung));
  for (const std::string& what : outline.unchecked) print(log, "unchecked", what);
}

void take_largest_fallback(StepOutline& outline) {
  const auto bytes = [&](const SolverOptions& rung) {
    return static_cast<double>(solver_bytes(rung, outline.result.rows, outline.applied_nonzeros,
                                            outline.result.columns, sizeof(double))) +
           factor_bytes(outline, rung, Precision::binary64, 1);
  };
  for (const SolverOptions& rung : outline.fallbacks) {
    if (bytes(rung) > bytes(outline.solver)) outline.solver = rung;
  }
}

std::vector<StepOutline> check_steps(const Communicator& comm, const Case& settings,
                                     const Sharing& sharing, int ranks, Log& log) {
  std::vector<StepOutline> outlines;
  std::map<std::size_t, ExaminedMatrix> examined;  // by their first user
  for (std::size_t i = 0; i < settings.steps.size(); ++i) {
    const Step& step = settings.steps[i];
    const Sharing::Users users = sharing.of_matrix(i);
    const auto matrix = [&] {
      if (i == users.first) examined.emplace(i, examine_matrix(comm, step.matrix, log));
      return examined.at(users.first);
    };
    if (settings.has_steps) print_step_label(log, step_label(settings, i));
    try {
      const VectorShape previous = i > 0 ? outlines.back().result : VectorShape{};
      outlines.push_back(check_step(comm, settings, step, previous, matrix, log));
      const MatrixShape& shape = outlines.back().matrix;
      for (const GlobalIndex length : {shape.rows, shape.columns}) {
        if ((length - 1) / ranks >= most_local_indices) throw too_few_ranks(length);
      }
    } catch (const Error& error) {
      throw in_step(error, settings, i);
    }
    if (i == users.last) examined.erase(users.first);
    print_outline(log, step, settings.precision, outlines.back(), ranks);
  }
  if (settings.has_steps) log.line("");
  return outlines;
}

}  // namespace

void check_command(const Communicator& comm, const LoadedCase& loaded, std::optional<int> ranks,
                   Log& log) {
  const Case& settings = agreed_case(comm, loaded);
  foresee_outputs(comm, loaded.request.file, settings);
  const int job_ranks = ranks.value_or(comm.size());
  const Sharing sharing(comm, settings.steps);
  const std::vector<StepOutline> outlines = check_steps(comm, settings, sharing, job_ranks, log);

  const double bytes = estimate_peak_bytes(settings, sharing, outlines, job_ranks);
  print(log, "memory",
        fmt::format("about {} per rank on {}, {} in all", bytes_text(bytes),
                    counted(job_ranks, "rank"), bytes_text(bytes * job_ranks)));
  std::vector<StepOutline> worst = outlines;
  std::ranges::for_each(worst, take_largest_fallback);
  if (const double most = estimate_peak_bytes(settings, sharing, worst, job_ranks);
      most > 1.05 * bytes) {
    print(log, "",
          fmt::format("up to {} per rank if `auto` needs its fallbacks", bytes_text(most)));
  }
  print(log, "output", settings.outputs.result.string());
  print(log, "report", settings.outputs.report.string());
  if (settings.checkpoint) {
    print(log, "unchecked",
          fmt::format("the checkpoints in {}, and their memory",
                      settings.checkpoint->directory.string()));
  }
  print(log, "unchecked", "pivots, convergence, disk space, and the back end of the job's nodes");
  print(log, "verdict", "ok, nothing was run or written");
}

}  // namespace echelon
