#include "solvers/direct/numeric/elimination.hpp"

#include <limits>
#include <numeric>

namespace echelon {
namespace {

// Smaller updates do not repay packing their operands.
constexpr LocalIndex fewest_packed_rows = 160;
constexpr int fewest_packed_pivots = 12;

// Moves the rows of a panel's part below its triangle, from the order `had` to the final places.
template <class F>
void move_rows(F* entries, const FactorPanel& shape, LocalIndex top,
               std::span<const LocalIndex> had, std::span<const LocalIndex> places) {
  const auto count = static_cast<LocalIndex>(std::ssize(places) - top);
  std::vector<F> column(count);
  for (LocalIndex j = 0; j < shape.pivots; ++j) {
    F* const rows = entries + shape.triangle_size() + Offset{j} * shape.below;
    std::copy_n(rows, count, column.begin());
    for (LocalIndex i = 0; i < count; ++i)
      rows[places[had.empty() ? top + i : had[i]] - top] = column[i];
  }
}

}  // namespace

template <class F>
const Eliminated& Eliminator<F>::run(FrontMatrix<F>& front, LocalIndex summed, bool is_root) {
  front_ = &front;
  summed_ = summed;
  is_root_ = is_root;
  result_.pivots = 0;
  result_.panels.clear();
  row_order_.clear();
  column_order_.clear();
  if (owns(0)) factor(slots_[0], 0, slots_[1].panel);
  LocalIndex block = 0;
  for (; block * block_columns < summed; ++block) {
    const Panel<F>& panel = slots_[block % 2].panel;
    const int owner = front.owners().of_block(block);
    if (!owns(block)) receive(slots_[block % 2], block);
    follow_moves(panel);
    result_.pivots += panel.eliminated;
    front.release_before(result_.pivots);
    list_runs(panel);
    if (rules_.general() && panel.eliminated > 0) make_upper_rows(panel, owner);
    update_blocks(panel, block);
    if (panel.eliminated == 0) continue;
    DonePanel& done = result_.panels.emplace_back(DonePanel{owner, panel.first, panel.eliminated});
    if (owns(block)) keep(panel, done);
  }
  put_back_delayed(slots_[(block - 1) % 2].panel);
  if (owns(0)) tally_.delayed += summed - result_.pivots;
  settle_order();
  for (Slot& slot : slots_) slot.sends.wait();
  upper_sends_.wait();
  return result_;
}

// Calls visit(first, end) for a rank's columns from this one on, a block at a time.
template <class F>
template <class Visit>
void Eliminator<F>::for_each_run(int rank, LocalIndex from, Visit visit) const {
  for (LocalIndex block = from / block_columns; block < front_->block_count(); ++block) {
    const LocalIndex first = std::max(from, block * block_columns);
    if (front_->owners().of_block(block) == rank && first < front_->size())
      visit(first, front_->block_end(block));
  }
}

template <class F>
void Eliminator<F>::begin(Slot& slot, LocalIndex block) {
  slot.sends.wait();
  Panel<F>& panel = slot.panel;
  const LocalIndex end = std::min(summed_, front_->block_end(block));
  panel.first = result_.pivots;
  panel.width = end - panel.first;
  panel.height = front_->size() - panel.first;
  panel.summed = summed_ - panel.first;
  panel.is_last = is_root_ && end == summed_;
  panel.x.reshape(panel.height, panel.width);
}

template <class F>
void Eliminator<F>::factor(Slot& slot, LocalIndex block, const Panel<F>& before) {
  begin(slot, block);
  Panel<F>& panel = slot.panel;
  load(panel, before);
  if (!factor_in_order(rules_, panel)) {
    load(panel, before);
    factor_with_pivoting(rules_, panel);
  }
  tally_.counts += panel.counts;

  const BlockOwners& owners = front_->owners();
  const int others = owners.end_rank() - owners.first_rank() - 1;
  if (others == 0) return;
  slot.header.assign(1, panel.eliminated);
  slot.header.insert(slot.header.end(), panel.order.begin(), panel.order.end());
  slot.header.insert(slot.header.end(), panel.swaps.begin(), panel.swaps.end());
  const int unsent = rules_.general() ? panel.eliminated : 0;
  for (int turn = 1; turn <= others; ++turn) {
    const int rank = owners.of_block(block + turn);
    slot.sends.send(rank, slot.header.data(), size_in_bytes(slot.header));
    slot.sends.send(rank, &panel.lower(0, 0), sizeof(F) * panel.height * panel.eliminated);
    slot.sends.send(rank, &panel.x(0, unsent), sizeof(F) * panel.height * (panel.width - unsent));
  }
}

// The columns that the panel before has left, and then the block's own.
template <class F>
void Eliminator<F>::load(Panel<F>& panel, const Panel<F>& before) {
  const LocalIndex end = panel.first + panel.width;
  const LocalIndex own = (end - 1) / block_columns * block_columns;
  front_->make_block_of(own);
  work_in_parts(panel.width, panel.height, 1, [&](int low, int high) {
    for (LocalIndex column = panel.first + low; column < panel.first + high; ++column) {
      F* const out = &panel.x(0, column - panel.first);
      if (column < own) {
        std::copy_n(&before.x(before.eliminated, column - before.first), panel.height, out);
        continue;
      }
      const LocalIndex top = std::max(panel.first, front_->top_of(column));
      std::copy_n(front_->at(top, column), front_->size() - top,
                  std::fill_n(out, top - panel.first, F{}));
    }
  });
}

template <class F>
void Eliminator<F>::receive(Slot& slot, LocalIndex block) {
  begin(slot, block);
  Panel<F>& panel = slot.panel;
  const int owner = front_->owners().of_block(block);
  slot.header.resize(1 + 2 * panel.width);
  panel.lower.reshape(panel.height, panel.width);
  Requests parts(comm_, Tag::letter);
  parts.receive(owner, slot.header.data(), size_in_bytes(slot.header));
  parts.wait();
  panel.eliminated = slot.header[0];
  panel.order.assign(slot.header.begin() + 1, slot.header.begin() + 1 + panel.width);
  panel.swaps.assign(slot.header.begin() + 1 + panel.width, slot.header.end());
  const int unsent = rules_.general() ? panel.eliminated : 0;
  parts.receive(owner, &panel.lower(0, 0), sizeof(F) * panel.height * panel.eliminated);
  parts.receive(owner, &panel.x(0, unsent), sizeof(F) * panel.height * (panel.width - unsent));
  parts.wait();
}

template <class F>
void Eliminator<F>::follow_moves(const Panel<F>& panel) {
  const auto stays = [](const std::vector<LocalIndex>& places) {
    LocalIndex next = 0;
    return std::ranges::all_of(places, [&](LocalIndex place) { return place == next++; });
  };
  if (stays(panel.order) && stays(panel.swaps)) return;
  if (column_order_.empty()) {
    column_order_.resize(summed_);
    std::iota(column_order_.begin(), column_order_.end(), 0);
    row_order_ = column_order_;
  }
  const auto own = column_order_.begin() + panel.first;
  const std::vector<LocalIndex> before(own, own + panel.width);
  for (int j = 0; j < panel.width; ++j) own[j] = before[panel.order[j]];
  if (!rules_.general()) row_order_ = column_order_;
  for (int j = 0; j < panel.eliminated; ++j) {
    std::swap(row_order_[panel.first + j], row_order_[panel.first + panel.swaps[j]]);
  }
}

template <class F>
void Eliminator<F>::list_runs(const Panel<F>& panel) {
  runs_.clear();
  LocalIndex columns = 0;
  for_each_run(comm_.rank(), panel.first + panel.width, [&](LocalIndex first, LocalIndex end) {
    front_->make_block_of(first);
    runs_.push_back({first, end, columns});
    columns += end - first;
  });
}

template <class F>
void Eliminator<F>::make_upper_rows(const Panel<F>& panel, int owner) {
  const int pivots = panel.eliminated;
  LocalIndex count = 0;
  for (const Run& run : runs_) count += run.end - run.first;
  upper_sends_.wait();
  upper_rows_.reshape(count, pivots);
  const auto take_rows = [&](const Run& run) {
    const auto [first, end, row] = run;
    const Offset step = front_->step_at(first);
    F* const piece = front_->at(panel.first, first);
    for (int j = 0; j < pivots; ++j) {
      const LocalIndex other = panel.swaps[j];
      F* const out = &upper_rows_(row, j);
      for (LocalIndex i = 0; i < end - first; ++i) out[i] = piece[i * step + other];
      if (other == j) continue;
      for (LocalIndex i = 0; i < end - first; ++i) piece[i * step + other] = piece[i * step + j];
    }
  };
  work_in_parts(std::ssize(runs_), Offset{block_columns} * pivots, 1,
                [&](Offset first, Offset end) {
                  std::for_each(runs_.begin() + first, runs_.begin() + end, take_rows);
                });
  solve_with_triangle(rules_, panel, upper_rows_);
  if (owner != comm_.rank())
    upper_sends_.send(owner, &upper_rows_(0, 0), sizeof(F) * count * pivots);
}

// The owner of the next panel factors and sends it as soon as it can, so that nobody waits for it.
template <class F>
void Eliminator<F>::update_blocks(const Panel<F>& panel, LocalIndex block) {
  const bool general = rules_.general();
  const int depth = panel.eliminated;
  const LocalIndex size = front_->size();
  const LocalIndex packed_top = general ? result_.pivots : front_->block_end(block);
  const bool packs = size - packed_top >= fewest_packed_rows && depth >= fewest_packed_pivots;
  const Tall<F> packed = packs ? updates_.pack_left(panel.lower.from(packed_top - panel.first, 0),
                                                    size - packed_top, depth)
                               : Tall<F>{};
  double multiplications = 0;
  for (const auto [first, end, before] : runs_) {
    const LocalIndex top = general ? result_.pivots : first;
    DenseUpdate<F> update{front_->at(top, first), front_->step_at(first), size - top, end - first,
                          depth};
    const bool is_packed = packs && top >= packed_top;
    update.conjugates = rules_.hermitian();
    update.lower = !general;
    update.a =
        is_packed ? packed.from_row(top - packed_top) : panel.lower.from(top - panel.first, 0);
    update.b =
        general && depth > 0 ? upper_rows_.from(before, 0) : panel.x.from(first - panel.first, 0);
    updates_.add(update, is_packed);
    multiplications += static_cast<double>(size - first) * (end - first) * depth;
    if (first == (block + 1) * block_columns && first < summed_) {
      updates_.run();
      factor(slots_[(block + 1) % 2], block + 1, panel);
    }
  }
  updates_.run();
  tick_(multiplications);
}

template <class F>
void Eliminator<F>::keep(const Panel<F>& panel, DonePanel& done) {
  const LocalIndex pivots = panel.eliminated;
  const FactorPanel shape{nullptr, 0, pivots, panel.height - pivots, !panel.beside.empty()};
  F* const entries = static_cast<F*>(pool_.keep(shape.size(rules_.symmetry) * sizeof(F)));
  F* out = entries;
  for (int j = 0; j < pivots; ++j) out = std::copy_n(&panel.lower(j + 1, j), pivots - j - 1, out);
  work_in_parts(pivots, shape.below, 1, [&](int first, int end) {
    for (int j = first; j < end; ++j)
      std::copy_n(&panel.lower(pivots, j), shape.below, out + Offset{j} * shape.below);
  });
  if (rules_.general()) keep_upper(panel, shape, entries + shape.side_size());
  out = std::copy_n(panel.inverse.begin(), pivots, entries + shape.inverse_offset(rules_.symmetry));
  if (shape.has_pairs) std::copy_n(panel.beside.begin(), pivots, out);

  done.entries = entries;
  done.has_pairs = shape.has_pairs;
  if (!column_order_.empty()) {
    done.rows.assign(row_order_.begin() + result_.pivots, row_order_.end());
    done.columns.assign(column_order_.begin() + result_.pivots, column_order_.end());
  }
  const FactorCost cost = cost_of(pivots, shape.below);
  tally_.entries += cost.entries;
  for (std::int64_t rows = shape.below; rows < panel.height; ++rows)
    tally_.multiplications += rows * (rows + 1) / 2;
}

// U's transpose is gathered from the ranks that made it, and divided by the pivots.
template <class F>
void Eliminator<F>::keep_upper(const Panel<F>& panel, const FactorPanel& shape, F* triangle) {
  const LocalIndex pivots = shape.pivots;
  F* const below = triangle + shape.triangle_size();
  std::atomic<bool> overflowed{false};
  const auto divide = [&](const F* from, LocalIndex count, int j, F* to) {
    if (!rules_.dense.scale(from, count, panel.inverse[j], to,
                            std::numeric_limits<Real<F>>::max())) {
      overflowed = true;
    }
  };
  for (int j = 0; j < pivots; ++j) {
    divide(&panel.upper(j + 1, j), pivots - j - 1, j,
           triangle + (shape.triangle_column(j) + j + 1));
    divide(&panel.upper(pivots, j), panel.width - pivots, j, below + Offset{j} * shape.below);
  }
  const LocalIndex from = panel.first + panel.width;
  for (int rank = front_->owners().first_rank(); rank < front_->owners().end_rank(); ++rank) {
    LocalIndex count = 0;
    for_each_run(rank, from, [&](LocalIndex first, LocalIndex end) { count += end - first; });
    if (rank != comm_.rank()) {
      arrived_.reshape(count, pivots);
      Requests rows(comm_, Tag::relay);
      rows.receive(rank, &arrived_(0, 0), sizeof(F) * count * pivots);
      rows.wait();
    }
    const DenseRoom<F>& rows = rank == comm_.rank() ? upper_rows_ : arrived_;
    work_in_parts(pivots, count, 1, [&](int low, int high) {
      for (int j = low; j < high; ++j) {
        LocalIndex row = 0;
        for_each_run(rank, from, [&](LocalIndex first, LocalIndex end) {
          divide(&rows(row, j), end - first, j,
                 below + Offset{j} * shape.below + (first - result_.pivots));
          row += end - first;
        });
      }
    });
  }
  if (overflowed) tally_.counts.overflowed = true;
}

template <class F>
void Eliminator<F>::put_back_delayed(const Panel<F>& panel) {
  for (LocalIndex column = result_.pivots; column < summed_; ++column) {
    if (!owns(column / block_columns)) continue;
    const LocalIndex top = rules_.general() ? result_.pivots : column;
    std::copy_n(&panel.x(top - panel.first, column - panel.first), front_->size() - top,
                front_->at(top, column));
  }
}

// Later panels have moved rows that earlier ones had already stored.
template <class F>
void Eliminator<F>::settle_order() {
  const auto invert = [](const std::vector<LocalIndex>& order, std::vector<LocalIndex>& places) {
    places.resize(order.size());
    for (LocalIndex place = 0; place < std::ssize(order); ++place) places[order[place]] = place;
  };
  invert(row_order_, result_.row_places);
  invert(column_order_, result_.column_places);
  if (column_order_.empty()) return;
  const auto settle = [&](const DonePanel& done) {
    if (done.entries == nullptr) return;
    const LocalIndex top = done.first + done.pivots;
    const FactorPanel shape{nullptr, 0, done.pivots, front_->size() - top, false};
    F* const entries = static_cast<F*>(done.entries);
    move_rows(entries, shape, top, done.rows, result_.row_places);
    if (rules_.general())
      move_rows(entries + shape.side_size(), shape, top, done.columns, result_.column_places);
  };
  hand_out(result_.panels.size(), parts_for(Offset{summed_} * summed_ / 2),
           [&](std::size_t panel, int /*part*/) { settle(result_.panels[panel]); });
}

#define INSTANTIATE(F) template class Eliminator<F>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
