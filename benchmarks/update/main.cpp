// Times updates beside first set-ups: update_benchmark ic0,amg,auto KIND:SIZE...

#include <algorithm>
#include <ctime>

#include "benchmarks/race.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/solver.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon::benchmark {
namespace {

constexpr int rounds = 3;
constexpr int updates_a_round = 3;
constexpr double largest_change = 0.25;

// Scales each coupling and its mirror image by a random factor. The diagonal keeps its lead.
void change_values(const HostMatrix<double>& first, std::uint64_t seed, HostMatrix<double>& next) {
  const Csr<double>& a = first.local;
  first.row_layout.for_each([&](LocalIndex i, GlobalIndex row) {
    Offset diagonal = 0;
    double growth = 0;
    for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
      const GlobalIndex column = first.global_column(a.columns[k]);
      if (column == row) {
        diagonal = k;
        continue;
      }
      const double random = random_fraction(random_bits(seed, std::min(row, column)), row + column);
      const double change = largest_change * (2 * random - 1);
      next.local.values[k] = (1 + change) * a.values[k];
      growth += change * std::fabs(a.values[k]);
    }
    next.local.values[diagonal] = a.values[diagonal] + growth;
  });
}

// Of the slowest rank. Other programs disturb it less than the wall clock.
double processor_seconds(const Communicator& comm, const std::function<void()>& work) {
  comm.barrier();
  const std::clock_t start = std::clock();
  work();
  return comm.max(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

double median(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

std::int64_t iterations_of(Solver<double>& solver, const Layout& layout) {
  HostVectors<double> b(layout);
  layout.for_each([&](LocalIndex i, GlobalIndex row) { b.values[i] = random_fraction(1, row); });
  SolveObserver nobody;
  const SolveOutcome outcome = solver.solve(b, nullptr, nobody);
  if (outcome.status != SolveStatus::converged) throw Error(ExitCode::mismatch, outcome.message);
  return outcome.columns[0].iterations;
}

std::string measure(Device& device, const HostMatrix<double>& first, PreconditionerKind kind) {
  const Communicator& comm = device.comm();
  const SolverOptions options{
      .method = kind == PreconditionerKind::automatic ? MethodKind::automatic : MethodKind::cg,
      .preconditioner = {kind},
      .accuracy = usual_accuracy(false),
      .tolerance_given = false};
  HostMatrix<double> next = first;
  Log quiet;
  std::vector<double> plain, expecting, first_update, later_update;
  std::int64_t updated_iterations = 0;
  std::int64_t fresh_iterations = 0;
  for (int round = 1; round <= rounds; ++round) {
    std::unique_ptr<Solver<double>> solver;
    const auto set_up = [&](const HostMatrix<double>& a, bool expects_updates) {
      solver.reset();
      return processor_seconds(comm, [&] {
        solver = std::make_unique<Solver<double>>(
            device, a, options, 1, quiet, SystemFacts<double>{.expects_updates = expects_updates});
      });
    };
    expecting.push_back(set_up(first, true));
    for (int step = 1; step <= updates_a_round; ++step) {
      change_values(first, step, next);
      (step == 1 ? first_update : later_update).push_back(processor_seconds(comm, [&] {
        solver->update(next, {}, false);
      }));
    }
    if (round == rounds) updated_iterations = iterations_of(*solver, next.row_layout);
    plain.push_back(set_up(next, false));
    if (round == rounds) fresh_iterations = iterations_of(*solver, next.row_layout);
  }
  const double unit = median(plain);
  return fmt::format("{:.3f} | {:.2f} | {:.2f} | {:.2f} | {}, {}", unit, median(expecting) / unit,
                     median(first_update) / unit, median(later_update) / unit, updated_iterations,
                     fresh_iterations);
}

void run_benchmark(const Communicator& comm, std::span<char*> arguments) {
  if (arguments.size() < 2) throw bad_input("usage: update_benchmark ic0,amg,auto KIND:SIZE...");
  Log log(comm.is_root() ? Log::Level::all : Log::Level::silent);
  const auto device = make_cpu_device(comm, choose_simd_target("auto"));
  const std::string kinds = fmt::format(",{},", arguments[0]);
  log.line(
      "| matrix | preconditioner | set-up, s | expecting updates | first update | later updates | "
      "iterations: updated, fresh |\n|---|---|--:|--:|--:|--:|--:|");
  for (const std::string name : arguments.subspan(1)) {
    const std::size_t colon = name.find(':');
    if (colon == std::string::npos) throw bad_input("{} is not KIND:SIZE", name);
    const std::string model = name.substr(0, colon);
    const HostMatrix<double> a = generate(comm, model, std::stoll(name.substr(colon + 1)));
    for (const auto& [word, kind] : preconditioner_names) {
      if (kinds.find(fmt::format(",{},", word)) == std::string::npos) continue;
      log.line(fmt::format("| `{}` | `{}` | {} |", model, word, measure(*device, a, kind)));
    }
  }
}

}  // namespace
}  // namespace echelon::benchmark

int main(int argc, char** argv) {
  using namespace echelon::benchmark;
  return run_under_mpi(run_benchmark, std::span(argv, argc).subspan(1));
}
