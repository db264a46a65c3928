#include "solvers/preconditioners/complete/shortfall.hpp"

#include <algorithm>
#include <map>

#include "base/phrases.hpp"
#include "base/threads.hpp"
#include "solvers/preconditioners/complete/free_memory.hpp"

namespace echelon {
namespace {

// A smaller factor is less than the program itself, and not worth a look at the limits.
constexpr std::int64_t least_checked_bytes = 8'000'000;
constexpr int most_advised_ranks = 1 << 16;

struct Demand {
  std::size_t kind = 0;  // of the pool
  std::int64_t free_bytes = std::numeric_limits<std::int64_t>::max();
  double bytes = 0;
  int ranks = 0;

  double load() const { return bytes / (static_cast<double>(free_bytes) + 1); }
};

Demand tightest(std::span<const MemoryPools> pools, std::span<const std::int64_t> bytes) {
  std::map<std::pair<std::size_t, std::uint64_t>, Demand> demands;
  for (std::size_t rank = 0; rank < pools.size(); ++rank) {
    for (std::size_t kind = 0; kind < pools[rank].size(); ++kind) {
      const MemoryPool& pool = pools[rank][kind];
      Demand& demand = demands[{kind, pool.identity}];
      demand = {kind, std::min(demand.free_bytes, pool.free_bytes),
                demand.bytes + static_cast<double>(bytes[rank]), demand.ranks + 1};
    }
  }
  const auto load = [](const auto& entry) { return entry.second.load(); };
  return std::ranges::max_element(demands, {}, load)->second;
}

// For more pools like this one, with as many ranks in each.
std::string larger_job(const DirectPlan& plan, std::size_t entry_bytes, const Demand& demand,
                       int present_ranks) {
  for (int pools = present_ranks / demand.ranks + 1; pools * demand.ranks <= most_advised_ranks;
       pools += 1 + pools / 4) {
    const int ranks = pools * demand.ranks;
    const std::int64_t most =
        std::ranges::max(direct_peak_bytes(plan, ranks, entry_bytes, thread_count()));
    if (most * demand.ranks > demand.free_bytes) continue;
    if (demand.kind == own_pool) return fmt::format("run it on {}", counted(ranks, "rank"));
    return fmt::format("run it on {} like this one ({})", counted(pools, "node"),
                       counted(ranks, "rank"));
  }
  return "give each rank more memory";
}

}  // namespace

std::optional<std::string> memory_shortfall(const Communicator& comm, const DirectPlan& plan,
                                            std::size_t entry_bytes) {
  if (plan.nonzeros() * static_cast<std::int64_t>(entry_bytes) < least_checked_bytes) return {};
  const std::vector<MemoryPools> pools = comm.all_gather(memory_pools());
  std::string text;
  comm.agree([&] {
    if (!comm.is_root()) return;
    const Demand demand =
        tightest(pools, direct_peak_bytes(plan, comm.size(), entry_bytes, thread_count()));
    if (demand.load() <= 1) return;
    constexpr std::array places{"on a node", "in a control group", "on a rank, under `ulimit -v`"};
    text = fmt::format(
        "the direct factor does not fit in memory: with {} it needs {} {}, where {} are free\n"
        "  {}, or choose an iterative `solver.method`",
        counted(plan.nonzeros(), "nonzero"), bytes_text(demand.bytes), places[demand.kind],
        bytes_text(static_cast<double>(demand.free_bytes)),
        larger_job(plan, entry_bytes, demand, comm.size()));
  });
  comm.broadcast(text);
  if (text.empty()) return {};
  return text;
}

}  // namespace echelon
