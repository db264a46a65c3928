#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "solvers/direct/analysis/analysis.hpp"
#include "solvers/direct/numeric/pool.hpp"
#include "solvers/sharing/work_sharing.hpp"

namespace echelon {

// Fronts are cut into blocks of so many columns, which are also the panels in which pivots are
// sought. The bits depend on it.
constexpr LocalIndex block_columns = 96;

// Who holds a front's blocks: its ranks, in turn.
class BlockOwners {
 public:
  BlockOwners() = default;
  // Large fronts start on different ranks, since their first blocks are the longest.
  BlockOwners(const Front& front, LocalIndex number)
      : first_rank_(front.first_rank),
        ranks_(front.ranks),
        turn_(front.pivots + front.border > block_columns ? number % front.ranks : 0) {}

  int first_rank() const { return first_rank_; }
  int end_rank() const { return first_rank_ + ranks_; }
  bool includes(int rank) const { return rank >= first_rank_ && rank < end_rank(); }
  int of_block(LocalIndex block) const {
    return ranks_ == 1 ? first_rank_ : first_rank_ + (turn_ + block) % ranks_;
  }
  int of_column(LocalIndex column) const { return of_block(column / block_columns); }
  // Where a solve with the front begins.
  int head() const { return of_block(0); }

 private:
  int first_rank_ = 0;
  int ranks_ = 1;
  int turn_ = 0;
};

// This rank's blocks of a front. Of a symmetric one, a block has only the rows from its first
// column on. Blocks are made, as zeros, when they are first touched, which only one thread at a
// time may do. They belong to the pool until released.
template <class F>
class FrontMatrix {
 public:
  FrontMatrix(FrontPool& pool, BlockOwners owners, LocalIndex size, bool lower)
      : pool_(&pool), owners_(owners), size_(size), lower_(lower), blocks_(block_count()) {}

  const BlockOwners& owners() const { return owners_; }
  LocalIndex size() const { return size_; }
  LocalIndex block_count() const { return (size_ + block_columns - 1) / block_columns; }
  LocalIndex block_end(LocalIndex block) const {
    return std::min(size_, (block + 1) * block_columns);
  }
  LocalIndex top_of(LocalIndex column) const {
    return lower_ ? column - column % block_columns : 0;
  }
  // From an entry to the one on its right, within a block.
  Offset step_at(LocalIndex column) const { return size_ - top_of(column); }

  F* make_block_of(LocalIndex column) {
    F*& block = blocks_[column / block_columns];
    if (block == nullptr) block = zeros(bytes_of(column / block_columns));
    return block;
  }
  F* at(LocalIndex row, LocalIndex column) {
    return make_block_of(column) + (column % block_columns) * step_at(column) +
           (row - top_of(column));
  }

  // Those that lie wholly before this column.
  void release_before(LocalIndex column) {
    for (; released_ < block_count() && block_end(released_) <= column; ++released_) {
      if (F* block = std::exchange(blocks_[released_], nullptr))
        pool_->give_back(block, bytes_of(released_));
    }
  }

  // The blocks will be given back there.
  void move_to(FrontPool& pool) { pool_ = &pool; }

 private:
  F* zeros(std::size_t bytes) {
    F* const block = static_cast<F*>(pool_->take(bytes));
    work_in_parts(static_cast<Offset>(bytes / sizeof(F)), 1, 16, [block](Offset first, Offset end) {
      std::memset(static_cast<void*>(block + first), 0, (end - first) * sizeof(F));
    });
    return block;
  }

  std::size_t bytes_of(LocalIndex block) const {
    const LocalIndex first = block * block_columns;
    return step_at(first) * (block_end(block) - first) * sizeof(F);
  }

  FrontPool* pool_;
  BlockOwners owners_;
  LocalIndex size_;
  bool lower_;
  std::vector<F*> blocks_;
  LocalIndex released_ = 0;
};

// What a front leaves to its parent: its rows and columns from `eliminated` on.
template <class F>
struct Contribution {
  FrontMatrix<F> matrix;
  LocalIndex eliminated = 0;
  LocalIndex delayed = 0;          // pivots that it could not take, which come first
  std::vector<LocalIndex> border;  // the positions of the others
  // Where a forward solve leaves its part: the rank and, known there, the place and the task's
  // level.
  int tail = 0;
  Offset place = 0;
  int level = 0;

  LocalIndex size() const { return matrix.size() - eliminated; }
};

}  // namespace echelon
