#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "comm/communicator.hpp"
#include "comm/index.hpp"

namespace echelon {

// Rows are summed, hashed and owned in whole blocks, whose size depends on the length alone.
// It is a power of two, at most largest_sum_block.
constexpr LocalIndex largest_sum_block = 512;
LocalIndex sum_block_for(GlobalIndex length);

// Which rank owns each index of a vector. A rank owns any number of ranges of whole blocks, perhaps
// none, and numbers its indices in ascending global order.
class Layout {
 public:
  // From `begin` up to the next share's begin.
  struct Share {
    GlobalIndex begin;
    int owner;
    bool operator==(const Share&) const = default;
  };
  struct Range {
    GlobalIndex begin;
    GlobalIndex end;
    LocalIndex local_begin;
  };

  Layout() = default;
  // Shares ascend from 0, and are the same on every rank. Refuses, on every rank, a share of more
  // indices than LocalIndex can count.
  Layout(GlobalIndex length, std::span<const Share> shares, int rank);

  // One range a rank, with equal numbers of blocks.
  static Layout even(const Communicator& comm, GlobalIndex length);
  // One range a rank, with equal weights. Each rank gives one weight for each of its blocks in
  // even(comm, length). Collective.
  static Layout balanced(const Communicator& comm, GlobalIndex length,
                         std::span<const std::int64_t> block_weights);

  GlobalIndex global_size() const { return length_; }
  LocalIndex local_size() const { return local_size_; }
  LocalIndex sum_block() const { return sum_block_for(length_); }
  std::span<const Range> ranges() const { return ranges_; }  // this rank's
  // True when each rank has at most one range, and the ranges follow rank order.
  bool contiguous() const;

  std::span<const Share> shares() const { return shares_; }  // every rank's
  std::size_t share_of(GlobalIndex index) const;
  int owner(GlobalIndex index) const { return shares_[share_of(index)].owner; }
  // -1 for an index of another rank.
  LocalIndex to_local(GlobalIndex index) const {
    const Range* range = ranges_.size() == 1 ? ranges_.data() : range_near(index);
    if (range == nullptr || index < range->begin || index >= range->end) return -1;
    return range->local_begin + static_cast<LocalIndex>(index - range->begin);
  }
  GlobalIndex to_global(LocalIndex index) const {
    const Range& range = ranges_.size() == 1 ? ranges_[0] : range_of_local(index);
    return range.begin + (index - range.local_begin);
  }

  // Calls visit(local, global) for each index of this rank, in order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Range& range : ranges_) {
      LocalIndex local = range.local_begin;
      for (GlobalIndex global = range.begin; global < range.end; ++global) visit(local++, global);
    }
  }

  // The same answer on every rank.
  bool operator==(const Layout& other) const {
    return length_ == other.length_ && shares_ == other.shares_;
  }

 private:
  const Range* range_near(GlobalIndex index) const;
  const Range& range_of_local(LocalIndex index) const;

  GlobalIndex length_ = 0;
  LocalIndex local_size_ = 0;
  std::vector<Share> shares_;
  std::vector<Range> ranges_;
};

}  // namespace echelon
