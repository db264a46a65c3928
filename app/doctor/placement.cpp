#include "app/doctor/placement.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>
#include <set>

#include "app/doctor/examinations.hpp"
#include "base/phrases.hpp"
#include "comm/threading/cpus.hpp"
#include "comm/threading/variables.hpp"

namespace echelon::doctor {
namespace {

// Those of a node that mpirun could have bound ranks to, within what Slurm grants.
int cores_of_mpirun() {
  if (std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE") == nullptr) return 0;
  const CpuList cpus = launchers_cpus();
  const auto all = static_cast<int>(std::max<std::size_t>(cpus.size(), 1));
  const int granted = std::min(count_in_variable("SLURM_CPUS_ON_NODE").value_or(all), all);
  return static_cast<int>(cores_of(cpus).size()) * granted / all;
}

std::optional<Complaint> idle_cores(std::span<const int> ranks, std::span<const Place> places) {
  std::set<int> used;
  for (const int rank : ranks) used.insert(places[rank].cores.begin(), places[rank].cores.end());
  const int offered = places[ranks.front()].mpiruns_cores;
  const auto each = offered / std::ssize(ranks);
  if (each * std::ssize(ranks) <= std::ssize(used) || each < 2) return std::nullopt;
  return Complaint{fmt::format("mpirun has bound {} to {} of {} cores, and the others stay idle",
                               ranks_text(ranks, places), used.size(), offered),
                   fmt::format("to use them for threads, add `--map-by slot:PE={}` or "
                               "`--bind-to none` to mpirun",
                               each)};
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

Place own_place(const std::optional<GpuCard>& card, int threads) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const CpuList cpus = allowed_cpus();
  return {host.data(),       cpus,    cores_of(cpus),
          cores_of_mpirun(), threads, card ? uuid_text(*card) : ""};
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
    if (const auto complaint = idle_cores(ranks, places)) complaints.push_back(*complaint);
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
