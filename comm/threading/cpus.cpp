#include "comm/threading/cpus.hpp"

#include <fmt/core.h>
#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace echelon {
namespace {

// One set holds only 1,024.
using AffinityMask = std::array<cpu_set_t, 16>;

void add_cpus_of(pid_t process, CpuList& cpus) {
  AffinityMask mask{};
  if (sched_getaffinity(process, sizeof mask, mask.data()) != 0) return;
  for (int cpu = 0, left = CPU_COUNT_S(sizeof mask, mask.data()); left > 0; ++cpu) {
    if (!CPU_ISSET_S(cpu, sizeof mask, mask.data())) continue;
    cpus.push_back(cpu);
    --left;
  }
}

CpuList each_once(CpuList cpus) {
  std::ranges::sort(cpus);
  cpus.erase(std::ranges::unique(cpus).begin(), cpus.end());
  return cpus;
}

int read_core_of(int cpu) {
  std::ifstream siblings(
      fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
  int first = 0;
  return siblings >> first ? first : cpu;
}

int core_of(int cpu) {
  static const CpuList known = [] {
    CpuList cores(std::max(sysconf(_SC_NPROCESSORS_CONF), 0L));
    for (int k = 0; k < std::ssize(cores); ++k) cores[k] = read_core_of(k);
    return cores;
  }();
  return cpu < std::ssize(known) ? known[cpu] : read_core_of(cpu);
}

// No limit is written as "max" or as -1.
std::optional<double> quota_in(const std::filesystem::path& group, bool is_unified) {
  double time = 0;
  double period = 0;
  if (is_unified) {
    std::ifstream(group / "cpu.max") >> time >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> time;
    if (time > 0) std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return time > 0 && period > 0 ? std::optional(time / period) : std::nullopt;
}

}  // namespace

CpuList allowed_cpus() {
  CpuList cpus;
  add_cpus_of(0, cpus);
  // OpenMP made its places from the mask that the process started with. Under the policy `primary`,
  // which is 2, all threads stay in the first.
  if (!openmp_pins_threads() || static_cast<int>(omp_get_proc_bind()) == 2) return cpus;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const std::size_t before = cpus.size();
    cpus.resize(before + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data() + before);
  }
  return each_once(std::move(cpus));
}

CpuList launchers_cpus() {
  CpuList cpus = allowed_cpus();
  add_cpus_of(getppid(), cpus);
  return each_once(std::move(cpus));
}

CpuList cores_of(std::span<const int> cpus) {
  CpuList cores(cpus.size());
  std::ranges::transform(cpus, cores.begin(), core_of);
  return each_once(std::move(cores));
}

bool openmp_pins_threads() { return omp_get_proc_bind() != omp_proc_bind_false; }

void let_this_thread_use(std::span<const int> cpus) {
  AffinityMask mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  sched_setaffinity(0, sizeof mask, mask.data());
}

std::optional<double> cpu_quota(const std::filesystem::path& root) {
  std::optional<double> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    const std::size_t colon = line.find(":/");
    if (colon == std::string::npos) continue;
    if (!is_unified && std::min(line.find("cpu:"), line.find("cpu,")) > colon) continue;
    const std::filesystem::path mount = root / (is_unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    for (std::filesystem::path group = line.substr(colon + 2);; group = group.parent_path()) {
      const std::optional<double> quota = quota_in(mount / group, is_unified);
      if (quota && (!least || *quota < *least)) least = quota;
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

}  // namespace echelon
