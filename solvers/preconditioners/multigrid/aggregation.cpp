#include "solvers/preconditioners/multigrid/aggregation.hpp"

#include <algorithm>

#include "solvers/preconditioners/multigrid/roots.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

Aggregates number_roots(const Communicator& comm, const HaloPlan& halo,
                        const HostArray<LocalIndex>& taker) {
  const auto rows = static_cast<LocalIndex>(std::ssize(taker) - halo.ghost_count);
  const Split<LocalIndex> split = split_evenly(rows);
  std::vector<GlobalIndex> firsts = split.map([&](LocalIndex first, LocalIndex end) {
    GlobalIndex count = 0;
    for (LocalIndex i = first; i < end; ++i) count += taker[i] == i ? 1 : 0;
    return count;
  });
  const GlobalIndex roots = std::reduce(firsts.begin(), firsts.end());
  Aggregates found{HostArray<GlobalIndex>(taker.size()), comm.sum(roots), comm.sum_before(roots)};
  std::exclusive_scan(firsts.begin(), firsts.end(), firsts.begin(), found.first);
  HostArray<GlobalIndex>& of = found.of;
  run_parts(split.parts(), [&](int part) {
    GlobalIndex next = firsts[part];
    for (LocalIndex i = split.first(part); i < split.end(part); ++i) {
      of[i] = next;
      next += taker[i] == i ? 1 : 0;
    }
  });
  for_each_index(static_cast<LocalIndex>(taker.size()), [&](LocalIndex j) {
    if (taker[j] != j) of[j] = taker[j] < 0 ? -1 : of[taker[j]];
  });

  const std::vector<GlobalIndex> claims = fetch_ghosts(comm, reversed(halo), of.data() + rows);
  for (std::size_t e = 0; e < claims.size(); ++e) {
    if (claims[e] >= 0) of[halo.exported[e]] = claims[e];
  }
  update_ghosts(comm, halo, of);
  return found;
}

// The neighbour that pulls hardest, or -1. `appeal` is 1 / bar for rows that roots took, and else
// 0.
LocalIndex hardest_pulling(const Matrix& a, const Couplings& couplings,
                           const HostArray<double>& appeal, LocalIndex i) {
  const SparseRow row = row_of(a.local, i);
  const double sign = couplings.pull(i, 1);
  LocalIndex nearest = -1;
  double hardest = 0;
  for (LocalIndex k = 0; k < row.length; ++k) {
    const LocalIndex j = row.columns[k];
    const double pull = sign * row.values[k] * appeal[j];
    nearest += (j - nearest) & -static_cast<LocalIndex>(pull > hardest);
    hardest = std::max(hardest, pull);
  }
  return nearest;
}

}  // namespace

Aggregates aggregate(const Communicator& comm, const Matrix& a, const Couplings& couplings) {
  Aggregates found = number_roots(comm, couplings.halo, find_roots(comm, a, couplings));
  HostArray<double> appeal(found.of.size());
  for_each_index(appeal.size(),
                 [&](std::size_t j) { appeal[j] = found.of[j] < 0 ? 0 : 1 / couplings.bar[j]; });
  found.stranded = sum_over_rows(a.local, [&](LocalIndex i) {
    read_ahead(a.local, i);
    if (found.of[i] >= 0 || couplings.dominated[i] != 0) return 0;
    const LocalIndex nearest = hardest_pulling(a, couplings, appeal, i);
    found.of[i] = nearest < 0 ? -1 : found.of[nearest];
    return nearest < 0 ? 1 : 0;
  });
  update_ghosts(comm, couplings.halo, found.of);
  found.stranded = comm.sum(found.stranded);
  return found;
}

}  // namespace echelon::multigrid
