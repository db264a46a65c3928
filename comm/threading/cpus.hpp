#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

// The processors that this process may use. A CPU is a hardware thread, as Linux numbers them.
namespace echelon {

// Ascending numbers of CPUs, or of cores.
using CpuList = std::vector<int>;

// Those of the whole process, also where OpenMP has bound this thread to one of them.
CpuList allowed_cpus();
// The same, and those of the parent process, which may be a launcher that has bound this one.
CpuList launchers_cpus();
// Each core by its first CPU.
CpuList cores_of(std::span<const int> cpus);

// Whether OMP_PROC_BIND or OMP_PLACES pins each thread, as if no other process had the same CPUs.
bool openmp_pins_threads();
void let_this_thread_use(std::span<const int> cpus);

// The CPUs' worth of time that the tightest control group above this process grants.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace echelon
