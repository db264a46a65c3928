// Times Echelon beside its peers: echelon_benchmark OUT.json TASK[,TASK]... MATRIX...
// A matrix is KIND:SIZE for a generator, or a file.

#include <fstream>
#include <nlohmann/json.hpp>

#include "benchmarks/entrants.hpp"
#include "io/matrix_file.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/triangle.hpp"

namespace echelon::benchmark {
namespace {

using Json = nlohmann::ordered_json;

struct Heat {
  std::string_view name;
  Task task;
  int rounds;
  int columns = 1;
  int threads = 1;
};

constexpr Heat heats[] = {
    {"spmv", Task::spmv, 21},
    {"lower_solve", Task::lower_solve, 21},
    {"cg", Task::cg, 3},
    {"spmv_8", Task::spmv, 7, 8},
    {"lower_solve_8", Task::lower_solve, 7, 8},
    {"amg", Task::amg, 3},
    {"cg_threads", Task::cg, 3, 1, 2},
    {"amg_threads", Task::amg, 5, 1, 2},
};

// The libraries in the race.
struct Field {
  const Petsc& petsc;
  std::unique_ptr<Device> best;
  std::unique_ptr<Device> avx2;  // where that is not the best

  std::vector<Entrant> entrants(const Problem& problem, int threads) const {
    const Communicator& comm = best->comm();
    if (threads > 1) {
      const PreconditionerOptions m = problem.task == Task::amg
                                          ? PreconditionerOptions{PreconditionerKind::amg}
                                          : ic0_in_blocks;
      return {echelon_cg("Echelon", *best, problem, m, threads),
              echelon_cg("Echelon on 1 thread", *best, problem, m)};
    }
    if (problem.task == Task::amg) return amg_entrants(*best, petsc, problem);
    if (problem.task == Task::cg) {
      return {echelon_cg("Echelon", *best, problem, ic0_in_blocks),
              echelon_cg("Echelon, natural order", *best, problem, {PreconditionerKind::ic0}),
              petsc.entrants(problem).front()};
    }
    std::vector<Entrant> all{echelon_entrant("Echelon", *best, problem)};
    if (problem.input.columns > 1) return {all[0], column_by_column(*best, problem)};
    if (avx2) all.push_back(echelon_entrant("Echelon AVX2", *avx2, problem));
    if (problem.task == Task::lower_solve && comm.size() > 1) {
      all.push_back(on_one_rank(*best, problem));
    }
    for (const auto& peers :
         {petsc.entrants(problem), mkl_entrants(comm, problem), eigen_entrants(comm, problem)}) {
      all.insert(all.end(), peers.begin(), peers.end());
    }
    return all;
  }
};

HostVectors<double> random_input(const Layout& layout, int columns) {
  HostVectors<double> input(layout, columns);
  for (int c = 0; c < columns; ++c) {
    layout.for_each(
        [&](LocalIndex i, GlobalIndex row) { input.column(c)[i] = random_fraction(c + 1, row); });
  }
  return input;
}

Json run_heat(const Field& field, const Heat& heat, const HostMatrix<double>& full, Log& log) {
  const bool lower = heat.task == Task::lower_solve;
  const HostMatrix<double> triangle =
      lower ? triangle_of(full, Triangle::lower) : HostMatrix<double>();
  const HostVectors<double> input = random_input(full.column_layout, heat.columns);
  const Problem problem{heat.task, lower ? triangle : full, input};

  const std::vector<Timing> timings =
      race(field.best->comm(), problem, field.entrants(problem, heat.threads), heat.rounds);
  Json rows = Json::array();
  for (const Timing& timing : timings) {
    std::string detail;
    if (timing.iterations > 0) detail = fmt::format("{} iterations", timing.iterations);
    if (timing.bytes_moved > 0) {
      detail = fmt::format("{:.1f} GB/s, analysis costs {:.0f} runs",
                           timing.bytes_moved / timing.median_seconds / 1e9,
                           timing.analysis_seconds / timing.median_seconds);
    }
    log.line(fmt::format("  {:<13} {:<23} {:9.3f} ms (fastest {:9.3f}) {:5.2f}x  {}", heat.name,
                         timing.name, 1e3 * timing.median_seconds, 1e3 * timing.fastest_seconds,
                         timing.median_seconds / timings[0].median_seconds, detail));
    rows.push_back({{"name", timing.name},
                    {"median_seconds", timing.median_seconds},
                    {"fastest_seconds", timing.fastest_seconds},
                    {"analysis_seconds", timing.analysis_seconds},
                    {"iterations", timing.iterations},
                    {"error", timing.error},
                    {"bytes_moved", timing.bytes_moved}});
  }
  return {{"task", heat.name}, {"entrants", rows}};
}

// None for a complex matrix, which this build of PETSc cannot take.
std::optional<HostMatrix<double>> matrix_named(const Communicator& comm, const std::string& name) {
  if (!std::filesystem::exists(name)) {
    const std::size_t colon = name.find(':');
    if (colon == std::string::npos) throw bad_input("{} is neither a file nor KIND:SIZE", name);
    return generate(comm, name.substr(0, colon), std::stoll(name.substr(colon + 1)));
  }
  Log quiet;
  AnyMatrix matrix = read_matrix(comm, {name}, quiet);
  if (auto* real = std::get_if<HostMatrix<double>>(&matrix)) return std::move(*real);
  return std::nullopt;
}

// Others may have a triangle that is singular, or too ill-conditioned to check the answers.
bool suits_solves(const Communicator& comm, const HostMatrix<double>& a) {
  return a.square() && is_hermitian(comm, a) &&
         comm.all(std::ranges::all_of(diagonal_of(a), [](double entry) { return entry > 0; }));
}

void run_benchmark(const Communicator& comm, std::span<char*> arguments) {
  if (arguments.size() < 3) {
    throw bad_input("usage: echelon_benchmark OUT.json spmv,lower_solve,cg KIND:SIZE|FILE...");
  }
  Log log(comm.is_root() ? Log::Level::all : Log::Level::silent);
  const Petsc petsc(comm);
  const char* cap = std::getenv("ECHELON_SIMD");
  const SimdTarget target = choose_simd_target(cap == nullptr ? "auto" : cap);
  const Field field{
      petsc, make_cpu_device(comm, target),
      target == SimdTarget::avx512 ? make_cpu_device(comm, SimdTarget::avx2) : nullptr};
  const double bandwidth = read_bandwidth(comm);
  log.line(fmt::format("{} rank(s), {} kernels, PETSc {}, memory reads at {:.1f} GB/s", comm.size(),
                       name_of(target), Petsc::version(), bandwidth / 1e9));
  Json report{{"format_version", 1},        {"ranks", comm.size()},
              {"kernels", name_of(target)}, {"petsc", Petsc::version()},
              {"mkl", mkl_version()},       {"read_bytes_per_second", bandwidth}};

  const std::string tasks = fmt::format(",{},", arguments[1]);
  for (const std::string name : arguments.subspan(2)) {
    const auto matrix = matrix_named(comm, name);
    if (!matrix) continue;
    const std::string label = std::filesystem::path(name).filename();
    const Offset nonzeros = comm.sum(matrix->local.nonzeros());
    log.line(fmt::format("{}: {} rows, {} nonzeros", label, matrix->rows(), nonzeros));
    Json entry{{"matrix", label}, {"rows", matrix->rows()}, {"nonzeros", nonzeros}};
    const bool solvable = suits_solves(comm, *matrix);
    for (const Heat& heat : heats) {
      if (tasks.find(fmt::format(",{},", heat.name)) == std::string::npos) continue;
      if (heat.task != Task::spmv && !solvable) continue;
      entry["tasks"].push_back(run_heat(field, heat, *matrix, log));
    }
    report["matrices"].push_back(entry);
  }
  if (comm.is_root() && !(std::ofstream(arguments[0]) << report.dump(1) << '\n' << std::flush)) {
    throw machine_error("cannot write {}", arguments[0]);
  }
}

}  // namespace
}  // namespace echelon::benchmark

int main(int argc, char** argv) {
  using namespace echelon::benchmark;
  return run_under_mpi(run_benchmark, std::span(argv, argc).subspan(1));
}
