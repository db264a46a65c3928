#pragma once

#include <functional>

#include "comm/communicator.hpp"
#include "solvers/direct/numeric/block_updates.hpp"
#include "solvers/direct/numeric/front_matrix.hpp"
#include "solvers/direct/numeric/panel.hpp"

namespace echelon {

// A panel that had pivots. Only its owner has the entries.
struct DonePanel {
  int owner;
  LocalIndex first;
  LocalIndex pivots;
  void* entries = nullptr;
  bool has_pairs = false;
  // Which of the front's summed rows and columns it has below its own, if they have been moved.
  std::vector<LocalIndex> rows;
  std::vector<LocalIndex> columns;
};

// What the elimination of a front came to. It is the same on all its ranks, but for the entries.
struct Eliminated {
  LocalIndex pivots = 0;
  std::vector<DonePanel> panels;
  // Where each summed row and column has come to stand. Empty if none has moved.
  std::vector<LocalIndex> row_places;
  std::vector<LocalIndex> column_places;
};

// This rank's share of a factorisation's figures.
struct FactorTally {
  PivotCounts counts;
  std::int64_t entries = 0;          // of L
  std::int64_t multiplications = 0;  // as for L D L^T
  std::int64_t delayed = 0;

  FactorTally& operator+=(const FactorTally& other) {
    counts += other.counts;
    entries += other.entries;
    multiplications += other.multiplications;
    delayed += other.delayed;
    return *this;
  }
};

// Eliminates the summed part of fronts, right-looking, a panel at a time. The owner of a panel
// factors it and sends it to the front's other ranks, and each updates its own blocks. Columns that
// find no pivot join the next panel, and after the last they are delayed to the parent.
template <class F>
class Eliminator {
 public:
  // `tick` hears of this rank's multiplications as they are done.
  Eliminator(const Communicator& comm, const PivotRules<F>& rules, FrontPool& pool,
             std::function<void(double)> tick)
      : comm_(comm), rules_(rules), pool_(pool), tick_(std::move(tick)) {}

  // Collective among the front's ranks.
  const Eliminated& run(FrontMatrix<F>& front, LocalIndex summed, bool is_root);
  const FactorTally& tally() const { return tally_; }

 private:
  // A panel, and its messages under way.
  struct Slot {
    explicit Slot(const Communicator& comm) : sends(comm, Tag::letter) {}

    Panel<F> panel;
    std::vector<LocalIndex> header;
    Requests sends;
  };

  // This rank's columns of one block, past the panel.
  struct Run {
    LocalIndex first;
    LocalIndex end;
    LocalIndex before;  // the columns in earlier runs
  };

  bool owns(LocalIndex block) const { return front_->owners().of_block(block) == comm_.rank(); }
  template <class Visit>
  void for_each_run(int rank, LocalIndex from, Visit visit) const;

  void begin(Slot& slot, LocalIndex block);
  void factor(Slot& slot, LocalIndex block, const Panel<F>& before);
  void load(Panel<F>& panel, const Panel<F>& before);
  void receive(Slot& slot, LocalIndex block);
  void follow_moves(const Panel<F>& panel);
  void list_runs(const Panel<F>& panel);
  void make_upper_rows(const Panel<F>& panel, int owner);
  void update_blocks(const Panel<F>& panel, LocalIndex block);
  void keep(const Panel<F>& panel, DonePanel& done);
  void keep_upper(const Panel<F>& panel, const FactorPanel& shape, F* triangle);
  void put_back_delayed(const Panel<F>& panel);
  void settle_order();

  const Communicator& comm_;
  const PivotRules<F>& rules_;
  FrontPool& pool_;
  std::function<void(double)> tick_;
  FactorTally tally_;

  FrontMatrix<F>* front_ = nullptr;
  LocalIndex summed_ = 0;
  bool is_root_ = false;
  Eliminated result_;
  std::vector<LocalIndex> row_order_;  // the summed rows as they stand; empty until one moves
  std::vector<LocalIndex> column_order_;

  std::array<Slot, 2> slots_{Slot(comm_), Slot(comm_)};  // the next is factored while one is used
  std::vector<Run> runs_;
  BlockUpdates<F> updates_{rules_.dense};
  DenseRoom<F> upper_rows_;  // the transpose of D U, in this rank's columns past the panel
  DenseRoom<F> arrived_;
  Requests upper_sends_{comm_, Tag::relay};
};

}  // namespace echelon
