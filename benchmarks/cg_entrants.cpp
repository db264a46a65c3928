#include "base/threads.hpp"
#include "benchmarks/entrants.hpp"
#include "engine/job.hpp"

namespace echelon::benchmark {
namespace {

// The fastest coarsening found for these matrices: HMIS, ext+i and one aggressive level.
constexpr std::string_view tuned_boomeramg =
    "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS -pc_hypre_boomeramg_interp_type ext+i "
    "-pc_hypre_boomeramg_P_max 4 -pc_hypre_boomeramg_agg_nl 1 "
    "-pc_hypre_boomeramg_strong_threshold 0.25";
// Gauss-Seidel forwards on the way down and backwards on the way up, for half the default's work.
constexpr std::string_view one_way_sweeps =
    "-pc_hypre_boomeramg_relax_type_down SOR/Jacobi "
    "-pc_hypre_boomeramg_relax_type_up backward-SOR/Jacobi -pc_hypre_boomeramg_no_CF";

}  // namespace

Entrant echelon_cg(std::string name, Device& device, const Problem& problem,
                   const PreconditionerOptions& preconditioner, int threads) {
  const auto x = std::make_shared<HostVectors<double>>();
  const Computation computation{.operation = Operation::solve,
                                .solver = {MethodKind::cg, preconditioner, cg_rtol}};
  const auto run = [&device, &problem, x, computation, threads] {
    const ThreadScope scope({threads});
    Log log;
    const EngineOptions options;
    PosedMatrix<double> posed{.as_read =
                                  MatrixPointer<double>(&problem.matrix, [](const auto*) {})};
    derive_operator(device.comm(), computation, posed);
    posed.as_read = nullptr;
    Engine<double> engine({device.comm(), options, device, log}, computation, {}, posed);
    Job<double> job(engine, {problem.input});
    SolveObserver nobody;
    const SolveOutcome outcome = job.solve(nobody);
    *x = job.result();
    return outcome.columns[0].iterations;
  };
  return {std::move(name), run, [x] { return *x; }};
}

std::vector<Entrant> amg_entrants(Device& device, const Petsc& petsc, const Problem& problem) {
  return {echelon_cg("Echelon", device, problem, {PreconditionerKind::amg}),
          petsc.cg_with("BoomerAMG", problem, std::string(tuned_boomeramg)),
          petsc.cg_with("BoomerAMG, one-way", problem,
                        fmt::format("{} {}", tuned_boomeramg, one_way_sweeps)),
          petsc.cg_with("GAMG", problem, "-pc_type gamg")};
}

}  // namespace echelon::benchmark
