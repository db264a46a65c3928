#include "benchmarks/model/whole_solves.hpp"

#include <malloc.h>

#include <cmath>

#include "benchmarks/model/path_profile.hpp"
#include "benchmarks/model/rank_work.hpp"
#include "benchmarks/model/simulated_mpi.hpp"
#include "engine/job.hpp"
#include "engine/settings/names.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/strategy/description.hpp"

namespace echelon {
namespace {

// One rank with so many times the rows reads them from memory, as ranks that take turns do.
constexpr GlobalIndex growth_out_of_cache = 8;

struct ModelledSolve {
  GlobalIndex rows = 0;
  std::string choice;
  std::int64_t iterations = 0;
  PhaseCost set_up;
  PhaseCost solve;
};

// The ranks share one heap. No rank must pay for tidying up what all have freed.
void keep_heap_as_it_is() {
  mallopt(M_MXFAST, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
}

// The size whose rows come nearest.
GlobalIndex size_with_rows(std::string_view kind, GlobalIndex rows) {
  const auto rows_at = [&](GlobalIndex size) { return generated_size(kind, size).rows; };
  GlobalIndex size = 2;
  while (rows_at(size) + rows_at(size + 1) < 2 * rows) ++size;
  return size;
}

// All ranks write the same to `modelled`.
void solve_by_default(const Communicator& comm, std::string_view kind, GlobalIndex size,
                      bool in_cells, ModelledSolve& modelled) {
  const EngineOptions options{.reorder = in_cells ? Reorder::cells : Reorder::automatic};
  const Computation computation{.operation = Operation::solve};
  const auto device = make_cpu_device(comm, available_simd_targets().front());
  Log silent;
  PosedMatrix<double> posed{.as_read = shared(generate(comm, kind, size))};
  derive_operator(comm, computation, posed);
  HostVectors<double> b(posed.frame.row_layout);
  std::ranges::fill(b.values, 1);
  end_simulated_phase(modelled.set_up);

  if (in_cells) choose_strategy(comm, *posed.applied, computation.solver, 1);
  Engine<double> engine({comm, options, *device, silent}, computation, {}, posed);
  end_simulated_phase(modelled.set_up);

  Job<double> job(engine, {b, "b"});
  SolveObserver observer;
  const SolveOutcome outcome = job.solve(observer);
  job.result();
  end_simulated_phase(modelled.solve);

  if (outcome.status != SolveStatus::converged) throw Error(ExitCode::numerical, outcome.message);
  modelled.rows = b.layout.global_size();
  modelled.iterations = outcome.columns.front().iterations;
  modelled.choice = describe(engine.solver().chosen());
  if (const Reorder order = engine.placement().distribution.reorder; order != Reorder::none) {
    modelled.choice += fmt::format(", {}", name_in(reorder_names, order));
  }
}

ModelledSolve model_solve(const WeakScaling& study, int ranks, GlobalIndex rows_per_rank) {
  const GlobalIndex size = size_with_rows(study.kind, ranks * rows_per_rank);
  ModelledSolve modelled;
  Timeline timeline(ranks);
  // One rank's phase is a single stretch, which is seldom undisturbed.
  const int runs = ranks == 1 ? 2 * study.runs : study.runs;
  for (int run = 1; run <= runs; ++run) {
    malloc_trim(0);  // so that every run pays for fresh pages, as a process does
    timeline.start_run(study.profiles && run == runs);
    run_simulated_ranks(timeline, on_each_rank([&](const Communicator& comm) {
                          solve_by_default(comm, study.kind, size, study.in_cells && ranks > 1,
                                           modelled);
                        }));
  }
  if (study.profiles && ranks > 1) {
    const std::string where = fmt::format("{} rows on {} ranks", modelled.rows, ranks);
    print_path_profile("set-up of " + where, modelled.set_up);
    print_path_profile("solve of " + where, modelled.solve);
  }
  return modelled;
}

double seconds_of_iteration(const ModelledSolve& modelled) {
  return modelled.solve.seconds /
         static_cast<double>(std::max<std::int64_t>(modelled.iterations, 1));
}

// `base`, plus what lies between `from` and `to`.
ModelledSolve extended(ModelledSolve base, const ModelledSolve& from, const ModelledSolve& to) {
  const double iteration =
      seconds_of_iteration(base) + seconds_of_iteration(to) - seconds_of_iteration(from);
  base.iterations += std::max<std::int64_t>(to.iterations - from.iterations, 0);
  base.set_up.seconds += to.set_up.seconds - from.set_up.seconds;
  base.solve.seconds = static_cast<double>(base.iterations) * iteration;
  return base;
}

// What `alone` would take without a cache that holds it, at the rates of a larger solve.
ModelledSolve out_of_cache(const WeakScaling& study, ModelledSolve alone) {
  const ModelledSolve large = model_solve(study, 1, growth_out_of_cache * study.rows_per_rank);
  const double share = static_cast<double>(alone.rows) / static_cast<double>(large.rows);
  alone.set_up.seconds = share * large.set_up.seconds;
  alone.solve.seconds = share * seconds_of_iteration(large) * static_cast<double>(alone.iterations);
  return alone;
}

double seconds_of(const ModelledSolve& modelled) {
  return modelled.set_up.seconds + modelled.solve.seconds;
}

// Rows in a second and a rank, since no size gives exactly the rows asked for.
double speed_of(const ModelledSolve& modelled, int ranks) {
  return static_cast<double>(modelled.rows) / ranks / seconds_of(modelled);
}

std::string counts_of(const ModelledSolve& modelled, int ranks) {
  const auto& [rows, choice, iterations, set_up, solve] = modelled;
  return fmt::format(
      "{:.0f} | {:.0f} | {} | {}", 1e3 * (set_up.mean_computing + solve.mean_computing),
      1e3 * (seconds_of(modelled) - set_up.computing - solve.computing),
      (set_up.messages + solve.messages) / ranks, set_up.collectives + solve.collectives);
}

}  // namespace

void print_whole_solves(const WeakScaling& study) {
  keep_heap_as_it_is();
  const ModelledSolve alone = model_solve(study, 1, study.rows_per_rank);
  const ModelledSolve uncached = out_of_cache(study, alone);
  fmt::print(
      "| ranks | rows | choice | iterations | set-up, ms | solve, ms | efficiency | out of cache "
      "| mean work, ms | network, ms | messages a rank | collectives |\n"
      "|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  const auto print_row = [&](int ranks, const ModelledSolve& row, std::string_view counts) {
    const double percent = 100 * speed_of(row, ranks);
    fmt::print("| {} | {} | {} | {} | {:.1f} | {:.1f} | {:.0f}% | {:.0f}% | {} |\n", ranks,
               row.rows, row.choice, row.iterations, 1e3 * row.set_up.seconds,
               1e3 * row.solve.seconds, percent / speed_of(alone, 1),
               percent / speed_of(uncached, 1), counts);
    std::fflush(stdout);
  };
  ModelledSolve last;
  for (const int ranks : study.rank_counts) {
    last = ranks == 1 ? alone : model_solve(study, ranks, study.rows_per_rank);
    print_row(ranks, last, counts_of(last, ranks));
  }
  if (study.estimated_counts.empty()) return;

  const int base_ranks = study.rank_counts.back();
  const ModelledSolve from = model_solve(study, base_ranks, study.few_rows_per_rank);
  for (const int ranks : study.estimated_counts) {
    const ModelledSolve to = model_solve(study, ranks, study.few_rows_per_rank);
    if (from.choice != last.choice || to.choice != last.choice) {
      throw bad_input(
          "no estimate for {} ranks: the large run took `{}`, but the small ones `{}` and `{}`\n"
          "  give more `--few-rows`",
          ranks, last.choice, from.choice, to.choice);
    }
    ModelledSolve estimate = extended(last, from, to);
    estimate.rows = last.rows * ranks / base_ranks;
    estimate.choice += " (estimate)";
    print_row(ranks, estimate, "- | - | - | -");
  }
}

}  // namespace echelon
