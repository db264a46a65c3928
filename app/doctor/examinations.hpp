#pragma once

#include <filesystem>
#include <optional>

#include "app/doctor/findings.hpp"
#include "comm/communicator.hpp"
#include "solvers/backend/cuda_plugin.hpp"

// Each adds its part to the findings, whatever is missing or broken.
namespace echelon::doctor {

// Starts UCX in a child process, so it must come before MPI starts.
Findings examine_ucx();

void examine_cpu(Findings& findings);
void examine_mpi(const Communicator& comm, Findings& findings);
void examine_hdf5(Findings& findings);
void examine_async_io(const std::filesystem::path& directory, Findings& findings);
// Whether all ranks see one folder, and one rank's lock in it. Adds to `async_io`. Collective.
void examine_sharing(const Communicator& comm, const std::filesystem::path& directory,
                     Findings& findings);
// Returns the card that a run would give this rank, if it passes the self-test. Collective.
std::optional<GpuCard> examine_cuda(const Communicator& comm, Findings& findings);
void examine_cusparse(Findings& findings);
void examine_nccl(Findings& findings);

// As nvidia-smi prints it.
std::string uuid_text(const GpuCard& card);

}  // namespace echelon::doctor
