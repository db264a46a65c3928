#include "comm/layout.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "comm/layout_limit.hpp"

namespace echelon {
namespace {

// total * part / parts, where the product might overflow.
std::int64_t fraction(std::int64_t total, int part, int parts) {
  return total / parts * part + total % parts * part / parts;
}

GlobalIndex block_count(GlobalIndex length) {
  return length == 0 ? 0 : (length - 1) / sum_block_for(length) + 1;
}

Layout from_first_blocks(const Communicator& comm, GlobalIndex length,
                         std::span<const std::int64_t> first_blocks) {
  std::vector<Layout::Share> shares(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    const bool past_end = first_blocks[rank] >= block_count(length);
    shares[rank] = {past_end ? length : first_blocks[rank] * sum_block_for(length), rank};
  }
  return {length, shares, comm.rank()};
}

}  // namespace

LocalIndex sum_block_for(GlobalIndex length) {
  const auto wanted = std::clamp<GlobalIndex>(length / 64, 1, largest_sum_block);
  return static_cast<LocalIndex>(std::bit_floor(static_cast<std::uint32_t>(wanted)));
}

Error too_few_ranks(GlobalIndex length) {
  return machine_error("{} rows or columns are too many for these ranks\n  use at least {}", length,
                       length / most_local_indices + 1);
}

Layout::Layout(GlobalIndex length, std::span<const Share> shares, int rank) : length_(length) {
  std::vector<GlobalIndex> owned;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const auto [begin, owner] = shares[i];
    const GlobalIndex end = i + 1 < shares.size() ? shares[i + 1].begin : length;
    if (begin == end) continue;
    if (begin > end || begin % sum_block() != 0) {
      throw std::logic_error("a layout's shares must ascend in whole blocks");
    }
    if (owner >= std::ssize(owned)) owned.resize(2 * static_cast<std::size_t>(owner) + 1, 0);
    owned[owner] += end - begin;
    if (owned[owner] > most_local_indices) {
      throw too_few_ranks(length);
    }
    const bool continues = !shares_.empty() && shares_.back().owner == owner;
    if (!continues) shares_.push_back(shares[i]);
    if (owner != rank) continue;
    if (!continues) ranges_.push_back({begin, begin, local_size_});
    ranges_.back().end = end;
    local_size_ += static_cast<LocalIndex>(end - begin);
  }
}

Layout Layout::even(const Communicator& comm, GlobalIndex length) {
  std::vector<std::int64_t> first_blocks(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    first_blocks[rank] = fraction(block_count(length), rank, comm.size());
  }
  return from_first_blocks(comm, length, first_blocks);
}

Layout Layout::balanced(const Communicator& comm, GlobalIndex length,
                        std::span<const std::int64_t> block_weights) {
  const auto mine = std::reduce(block_weights.begin(), block_weights.end(), std::int64_t{0});
  const std::int64_t total = comm.sum(mine);
  if (total == 0) return even(comm, length);

  // A block goes to the rank whose share of the weight holds its middle.
  std::vector<std::int64_t> first_blocks(comm.size() + 1, 0);
  std::int64_t before = comm.sum_before(mine);
  int owner = 0;
  for (const std::int64_t weight : block_weights) {
    const std::int64_t middle = before + weight / 2;
    while (owner + 1 < comm.size() && middle >= fraction(total, owner + 1, comm.size())) ++owner;
    ++first_blocks[owner + 1];
    before += weight;
  }
  comm.combine(Combine::sum, first_blocks);
  std::partial_sum(first_blocks.begin(), first_blocks.end(), first_blocks.begin());
  return from_first_blocks(comm, length, first_blocks);
}

bool Layout::contiguous() const { return std::ranges::is_sorted(shares_, {}, &Share::owner); }

std::size_t Layout::share_of(GlobalIndex index) const {
  return std::ranges::upper_bound(shares_, index, {}, &Share::begin) - shares_.begin() - 1;
}

const Layout::Range* Layout::range_near(GlobalIndex index) const {
  const auto range = std::ranges::upper_bound(ranges_, index, {}, &Range::end);
  return range == ranges_.end() ? nullptr : &*range;
}

const Layout::Range& Layout::range_of_local(LocalIndex index) const {
  return *std::prev(std::ranges::upper_bound(ranges_, index, {}, &Range::local_begin));
}

}  // namespace echelon
