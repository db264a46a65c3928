#include "comm/threading/share.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace echelon {
namespace {

int whole_cores(double cores) {
  constexpr double rounding = 1e-6;  // three thirds are a core
  return std::max(static_cast<int>(cores + rounding), 1);
}

std::vector<int> shares_of_masks(std::span<const CpuList> masks) {
  std::map<int, int> users;
  for (const CpuList& mask : masks) {
    for (const int core : mask) ++users[core];
  }
  std::vector<int> shares(masks.size());
  std::ranges::transform(masks, shares.begin(), [&](const CpuList& mask) {
    double cores = 0;
    for (const int core : mask) cores += 1.0 / users[core];
    return whole_cores(cores);
  });
  // A rank with less than a core takes a whole one, which the richest give up.
  for (auto excess = std::reduce(shares.begin(), shares.end()) - std::ssize(users); excess > 0;
       --excess) {
    int& most = *std::ranges::max_element(shares);
    most = std::max(most - 1, 1);
  }
  return shares;
}

}  // namespace

int fair_share(std::span<const CpuList> masks, int own, const ShareLimits& limits) {
  const int ranks = std::max(limits.ranks, static_cast<int>(masks.size()));
  double share = shares_of_masks(masks)[own];
  if (ranks > std::ssize(masks)) {
    const auto cores = std::max<std::ptrdiff_t>(std::ssize(masks[own]), 1);
    const auto all_cores = std::max<std::ptrdiff_t>(limits.launchers_cores, cores);
    const std::ptrdiff_t sharers = (ranks * cores + all_cores - 1) / all_cores;
    share = std::min(share, static_cast<double>(cores) / static_cast<double>(sharers));
  }
  return whole_cores(std::min({share, limits.cores_of_node / ranks, limits.cores_of_rank}));
}

}  // namespace echelon
