#include "benchmarks/race.hpp"

#include <algorithm>

#include "solvers/sparse/multiply.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon::benchmark {

double error_of(const Communicator& comm, const Problem& problem,
                const HostVectors<double>& result) {
  const bool is_product = problem.task == Task::spmv;
  HostVectors<double> difference =
      multiply(comm, problem.matrix, is_product ? problem.input : result);
  const HostVectors<double>& expected = is_product ? result : problem.input;
  for (std::size_t i = 0; i < expected.values.size(); ++i)
    difference.values[i] -= expected.values[i];
  double scale = column_norms(comm, expected)[0];
  if (problem.task == Task::lower_solve) {
    // The answer may be far larger than b, and its rounding errors with it.
    double largest = 0;
    for (const double entry : problem.matrix.local.values)
      largest = std::max(largest, std::fabs(entry));
    scale = std::max(scale, comm.max(largest) * column_norms(comm, result)[0]);
  }
  return std::ranges::max(column_norms(comm, difference)) / scale;
}

double seconds_for(const Communicator& comm, const std::function<void()>& work) {
  comm.barrier();
  const double start = MPI_Wtime();
  work();
  return comm.max(MPI_Wtime() - start);
}

std::vector<Timing> race(const Communicator& comm, const Problem& problem,
                         const std::vector<Entrant>& entrants, int rounds) {
  std::vector<std::vector<double>> seconds(entrants.size());
  std::vector<std::int64_t> iterations(entrants.size());
  constexpr Offset fewest_nonzeros_a_turn = 5'000'000;
  const Offset runs = 1 + fewest_nonzeros_a_turn / (comm.sum(problem.matrix.local.nonzeros()) + 1);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t e = 0; e < entrants.size(); ++e) {
      const double turn = seconds_for(comm, [&] {
        for (Offset run = 0; run < runs; ++run) iterations[e] = entrants[e].run();
      });
      seconds[e].push_back(turn / static_cast<double>(runs));
    }
  }
  std::vector<Timing> timings;
  for (std::size_t e = 0; e < entrants.size(); ++e) {
    const double error = error_of(comm, problem, entrants[e].result());
    if (!(error <= (problem.task == Task::cg || problem.task == Task::amg ? 1.01 * cg_rtol
                                                                          : kernel_tolerance))) {
      throw Error(ExitCode::mismatch, fmt::format("{} is off by {:g}", entrants[e].name, error));
    }
    std::ranges::sort(seconds[e]);
    timings.push_back({entrants[e].name, seconds[e][rounds / 2], seconds[e][0], iterations[e],
                       error, comm.sum(entrants[e].bytes_moved), entrants[e].analysis_seconds});
  }
  return timings;
}

int run_under_mpi(void (*benchmark)(const Communicator&, std::span<char*>),
                  std::span<char*> arguments) {
  const MpiSession session;
  const Communicator comm;
  try {
    benchmark(comm, arguments);
  } catch (...) {
    const Error error = comm.share(current_error());
    if (comm.is_root()) print_error(error);
    return static_cast<int>(error.code());
  }
  return 0;
}

}  // namespace echelon::benchmark
