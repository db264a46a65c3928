#include "app/doctor/placement.hpp"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>
#include <set>

#include "app/doctor/examinations.hpp"
#include "base/phrases.hpp"

namespace echelon::doctor {
namespace {

std::vector<int> allowed_cpus() {
  // One set holds only 1,024.
  std::array<cpu_set_t, 16> mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < std::ssize(mask) * CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

int core_of(int cpu) {
  std::ifstream siblings(
      fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
  int first = 0;
  return siblings >> first ? first : cpu;
}

// Ranks whose masks overlap need not share: the kernel spreads them if it can. This seats one more
// rank of a node, moving the others as needed. If it fails, `tried` has the cores that are too few.
bool seat(int rank, std::span<const Place> places, std::map<int, int>& owners,
          std::set<int>& tried) {
  for (const int core : places[rank].cores) {
    if (owners.emplace(core, rank).second) return true;
  }
  for (const int core : places[rank].cores) {
    if (!tried.insert(core).second || !seat(owners.at(core), places, owners, tried)) continue;
    owners[core] = rank;
    return true;
  }
  return false;
}

std::optional<Complaint> crowding(std::span<const int> ranks, std::span<const Place> places) {
  std::map<int, int> owners;
  std::set<int> crowded;
  std::set<int> cores;
  for (const int rank : ranks) {
    std::set<int> tried;
    if (seat(rank, places, owners, tried) || tried.empty()) continue;
    crowded.insert(rank);
    for (const int core : tried) crowded.insert(owners.at(core));
    cores.merge(tried);
  }
  if (crowded.empty()) return std::nullopt;
  return Complaint{
      fmt::format("{} share {}", ranks_text(std::vector(crowded.begin(), crowded.end()), places),
                  counted(std::ssize(cores), "core")),
      "start at most one rank for each core, and bind them (mpirun: --bind-to core, "
      "srun: --cpu-bind=cores --hint=nomultithread)"};
}

}  // namespace

Place own_place(const std::optional<GpuCard>& card) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  Place place{.host = host.data(), .cpus = allowed_cpus(), .gpu = card ? uuid_text(*card) : ""};
  std::set<int> cores;
  for (const int cpu : place.cpus) cores.insert(core_of(cpu));
  place.cores.assign(cores.begin(), cores.end());
  return place;
}

std::vector<Complaint> sharing_complaints(std::span<const Place> places) {
  std::map<std::string, std::vector<int>> on_host;
  std::map<std::string, std::vector<int>> on_gpu;
  for (int rank = 0; rank < std::ssize(places); ++rank) {
    on_host[places[rank].host].push_back(rank);
    if (!places[rank].gpu.empty()) on_gpu[places[rank].gpu].push_back(rank);
  }
  std::vector<Complaint> complaints;
  for (const auto& [host, ranks] : on_host) {
    if (const auto complaint = crowding(ranks, places)) complaints.push_back(*complaint);
  }
  for (const auto& [gpu, ranks] : on_gpu) {
    if (ranks.size() == 1) continue;
    complaints.push_back({fmt::format("{} share a GPU, {}", ranks_text(ranks, places), gpu),
                          "start one rank for each GPU (Slurm: the same number for "
                          "--ntasks-per-node and --gpus-per-node)"});
  }
  return complaints;
}

std::string ranges_text(std::span<const int> numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", first > 0 ? "," : "", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
  }
  return text;
}

std::string ranks_text(std::span<const int> ranks, std::span<const Place> places) {
  std::set<std::string> hosts;
  for (const int rank : ranks) hosts.insert(places[rank].host);
  return fmt::format(
      "rank{} {} on {}{}", ranks.size() > 1 ? "s" : "", ranges_text(ranks),
      places[ranks.front()].host,
      hosts.size() > 1 ? " and " + counted(std::ssize(hosts) - 1, "other node") : "");
}

}  // namespace echelon::doctor
