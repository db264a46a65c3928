#pragma once

#include <string>
#include <vector>

#include "base/log.hpp"
#include "options/settings/case.hpp"

// What lies between a job's launch and its MPI: UCX's settings, and Slurm's idea of its size.
namespace echelon {

// Sets each of UCX's variables that is not set yet. It only has an effect before MPI starts.
void apply_ucx_options(const UcxOptions& options);

// Something that is wrong with a machine or a job, and what to do about it.
struct Complaint {
  std::string what;
  std::string fix;
};

// Settings that MPI ignores, and a job of another size than Slurm's. After MPI has started.
std::vector<Complaint> launch_complaints(int ranks);

// Prints the transport, the keys that the environment overrode, and any complaints as warnings.
void log_launch(const UcxOptions& options, int ranks, Log& log);

}  // namespace echelon
