#include "solvers/preconditioners/multigrid/coarse_layout.hpp"

#include <algorithm>

namespace echelon::multigrid {
namespace {

// With fewer, a rank's messages would take longer than its products.
constexpr GlobalIndex least_rows_per_rank = 256;
static_assert(most_direct_rows <= least_rows_per_rank);

// Moves the borders until no share is over 9/8 of the mean. Where vertices are numbered before
// edges, nearly all roots are on the first ranks.
void limit_shares(GlobalIndex length, std::span<Layout::Share> shares) {
  const GlobalIndex mean = length / std::ssize(shares) + 1;
  const GlobalIndex most = mean + mean / 8;
  for (std::size_t s = 1; s < shares.size(); ++s) {
    shares[s].begin = std::min(shares[s].begin, shares[s - 1].begin + most);
  }
  GlobalIndex end = length;
  for (std::size_t s = shares.size() - 1; s > 0; --s) {
    end = shares[s].begin = std::max(shares[s].begin, end - most);
  }
}

std::vector<Layout::Share> grouped_shares(const Communicator& comm, GlobalIndex length,
                                          GlobalIndex first, GlobalIndex least_rows) {
  const std::vector<GlobalIndex> firsts = comm.all_gather(first);
  // A power of two, so that the ranks of a level are among those of the level above.
  int group = 1;
  while (group < comm.size() && length / ((comm.size() - 1) / group + 1) < least_rows) {
    group *= 2;
  }
  std::vector<Layout::Share> shares;
  for (int rank = 0; rank < comm.size(); rank += group) shares.push_back({firsts[rank], rank});
  return shares;
}

Layout in_whole_blocks(GlobalIndex length, std::vector<Layout::Share> shares, int rank) {
  const GlobalIndex block = sum_block_for(length);
  for (Layout::Share& share : shares) {
    share.begin = std::min((share.begin + block / 2) / block * block, length);
  }
  return {length, shares, rank};
}

}  // namespace

Layout nearest_layout(const Communicator& comm, GlobalIndex length, GlobalIndex first) {
  return in_whole_blocks(length, grouped_shares(comm, length, first, least_rows_per_rank),
                         comm.rank());
}

Layout coarse_layout(const Communicator& comm, GlobalIndex length, GlobalIndex first,
                     GlobalIndex least_rows) {
  std::vector<Layout::Share> shares =
      grouped_shares(comm, length, first, std::max(least_rows, least_rows_per_rank));
  limit_shares(length, shares);
  return in_whole_blocks(length, std::move(shares), comm.rank());
}

}  // namespace echelon::multigrid
