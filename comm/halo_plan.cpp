#include "comm/halo_plan.hpp"

#include <algorithm>

namespace echelon {

HaloPlan plan_halo(const Communicator& comm, const Layout& layout,
                   std::span<const GlobalIndex> ghosts) {
  Mail<GlobalIndex> wanted;
  const std::span<const Layout::Share> shares = layout.shares();
  for (auto first = ghosts.begin(); first != ghosts.end();) {
    const std::size_t s = layout.share_of(*first);
    const GlobalIndex begin = shares[s].begin;
    const GlobalIndex end = s + 1 < shares.size() ? shares[s + 1].begin : layout.global_size();
    const auto last = std::find_if(
        first + 1, ghosts.end(), [=](GlobalIndex ghost) { return ghost < begin || ghost >= end; });
    std::vector<GlobalIndex>& letter = wanted[shares[s].owner];
    letter.insert(letter.end(), first, last);
    first = last;
  }

  HaloPlan plan;
  for (const auto& [owner, indices] : wanted) {
    plan.receives.push_back({owner, plan.ghost_count, std::ssize(indices)});
    plan.ghost_count += std::ssize(indices);
  }
  for (const auto& [reader, indices] : comm.exchange(std::move(wanted))) {
    plan.sends.push_back({reader, std::ssize(plan.exported), std::ssize(indices)});
    plan.exported.resize(plan.exported.size() + indices.size());
    std::ranges::transform(indices, plan.exported.begin() + plan.sends.back().begin,
                           [&](GlobalIndex index) { return layout.to_local(index); });
  }
  return plan;
}

}  // namespace echelon
