#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon::benchmark {

enum class Task { spmv, lower_solve, cg, amg };

constexpr double cg_rtol = 1e-8;
constexpr double kernel_tolerance = 1e-13;  // for a product or a triangular solve

// `matrix` is the lower triangle for lower_solve. `input` is x for spmv, and b otherwise.
struct Problem {
  Task task;
  const HostMatrix<double>& matrix;
  const HostVectors<double>& input;
};

// One library's way to do a task. Analysis is done beforehand, except for cg and amg, which
// include all set-up.
struct Entrant {
  std::string name;
  std::function<std::int64_t()> run;  // returns the iterations taken, or 0
  std::function<HostVectors<double>()> result;
  std::int64_t bytes_moved = 0;  // by this rank, if known
  double analysis_seconds = 0;   // likewise
};

struct Timing {
  std::string name;
  double median_seconds;
  double fastest_seconds;
  std::int64_t iterations;
  double error;  // relative, in the 2-norm
  std::int64_t bytes_moved;
  double analysis_seconds;
};

// Relative, against the plain CSR loop, which no entrant uses. Collective.
double error_of(const Communicator& comm, const Problem& problem,
                const HostVectors<double>& result);

// Runs the entrants in turn, round after round, so that a noisy machine treats them alike. A turn
// on a small matrix is many runs, so that it is timed in cache. A wrong answer is an error.
// Collective.
std::vector<Timing> race(const Communicator& comm, const Problem& problem,
                         const std::vector<Entrant>& entrants, int rounds);

// From a barrier until the last rank finishes. Collective.
double seconds_for(const Communicator& comm, const std::function<void()>& work);

// Bytes a second that all ranks together can read from memory. Collective.
double read_bandwidth(const Communicator& comm);

// Starts MPI, and turns an error into a message and the exit code that it returns.
int run_under_mpi(void (*benchmark)(const Communicator&, std::span<char*>),
                  std::span<char*> arguments);

}  // namespace echelon::benchmark
