#include "solvers/preconditioners/multigrid/coarse_layout.hpp"

#include <algorithm>

namespace echelon::multigrid {
namespace {

// With fewer, a rank's messages would take longer than its products.
constexpr GlobalIndex least_rows_per_rank = 256;
static_assert(most_direct_rows <= least_rows_per_rank);

}  // namespace

Layout coarse_layout(const Communicator& comm, GlobalIndex length, GlobalIndex first) {
  const std::vector<GlobalIndex> firsts = comm.all_gather(first);
  // A power of two, so that the ranks of a level are among those of the level above.
  int group = 1;
  while (group < comm.size() && length / ((comm.size() - 1) / group + 1) < least_rows_per_rank) {
    group *= 2;
  }
  const GlobalIndex block = sum_block_for(length);
  std::vector<Layout::Share> shares;
  for (int rank = 0; rank < comm.size(); rank += group) {
    shares.push_back({std::min((firsts[rank] + block / 2) / block * block, length), rank});
  }
  return {length, shares, comm.rank()};
}

}  // namespace echelon::multigrid
