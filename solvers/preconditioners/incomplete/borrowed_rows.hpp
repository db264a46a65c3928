#pragma once

#include <algorithm>
#include <unordered_map>

#include "base/threads.hpp"
#include "solvers/backend/waves.hpp"
#include "solvers/distributed/schedule.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// Whether a row is so long that looking these few columns up in it beats a pass over it. Without
// that, a dense row would be passed over once for each row that depends on it.
constexpr bool is_worth_searching(std::size_t length, std::size_t columns_sought) {
  return length > 128 + 16 * columns_sought;
}

// Copies of the factor rows that a rank's ghosts stand for, for a factorisation without fill. Their
// pattern is fetched once; their values follow the schedule of the triangular solve.
template <class T>
class BorrowedRows {
 public:
  struct Row {
    std::span<const LocalIndex> columns;
    const T* values;
  };

  // `lower` is the triangle that the schedule was planned for. Columns are
  // numbered as `factor` numbers them, and one that this rank never meets becomes unknown_column().
  // The factor and the schedule must outlive this. Collective.
  BorrowedRows(const Communicator& comm, const HostMatrix<T>& factor, const HostMatrix<T>& lower,
               const Schedule& schedule)
      : comm_(comm),
        factor_(factor),
        schedule_(schedule),
        waves_(find_waves(lower.local, schedule.order)),
        sends_(comm, Tag::transport) {
    const std::vector<GlobalIndex>& scheduled = lower.ghosts;
    std::size_t next = 0;
    for (const GlobalIndex ghost : factor.ghosts) {
      const bool arrives = next < scheduled.size() && scheduled[next] == ghost;
      slots_.push_back(arrives ? schedule.order.ghost_slots[next++] : -1);
    }
    const Csr<T>& local = factor.local;
    Mail<GlobalIndex> patterns;
    for (const LocalIndex row : schedule.exported) {
      packed_starts_.push_back(packed_starts_.back() + local.length(row));
    }
    packed_.resize(packed_starts_.back());
    for_each_entry(&Schedule::Round::sends, [&](int peer, Offset k) {
      std::vector<GlobalIndex>& letter = patterns[peer];
      letter.push_back(local.length(schedule.exported[k]));
      for (const LocalIndex column : local.columns_of(schedule.exported[k])) {
        letter.push_back(factor.global_column(column));
      }
    });
    read_patterns(comm.exchange(std::move(patterns)));
  }

  LocalIndex unknown_column() const {
    return factor_.local.own_columns + static_cast<LocalIndex>(factor_.ghosts.size());
  }

  // The row of an own or a ghost column.
  Row operator[](LocalIndex column) const {
    const Csr<T>& local = factor_.local;
    if (!local.is_ghost(column)) return {local.columns_of(column), local.values_of(column).data()};
    const LocalIndex slot = slots_[column - local.own_columns];
    return {rows_.columns_of(slot), rows_.values_of(slot).data()};
  }

  // The entry in `column` of the row of `row`, by bisection. Null if it has none.
  const T* find(LocalIndex row, LocalIndex column) const {
    const auto [columns, values] = (*this)[row];
    const GlobalIndex sought = factor_.global_column(column);
    std::size_t place = 0;
    if (factor_.local.is_ghost(row)) {
      const std::span globals(global_columns_.data() + (columns.data() - rows_.columns.data()),
                              columns.size());
      place = std::ranges::lower_bound(globals, sought) - globals.begin();
    } else {
      const auto global = [this](LocalIndex j) { return factor_.global_column(j); };
      place = std::ranges::lower_bound(columns, sought, {}, global) - columns.begin();
    }
    return place < columns.size() && columns[place] == column ? values + place : nullptr;
  }

  int parts() const { return waves_.parts; }
  Offset nonzeros_of(int part) const {
    Offset count = 0;
    for (int wave = 0; wave < waves_.count(); ++wave) {
      for (const LocalIndex row : waves_.rows_of(schedule_.order, wave, part))
        count += factor_.local.length(row);
    }
    return count;
  }

  // Calls factor_rows(part, rows) until it has had all own rows, each after those that it depends
  // on. Calls for different parts run side by side. Collective.
  template <class FactorRows>
  void sweep(FactorRows factor_rows) {
    for (int stage = 0; stage < schedule_.order.stage_count(); ++stage) {
      for (int wave = waves_.stage_starts[stage]; wave < waves_.stage_starts[stage + 1]; ++wave) {
        run_parts(waves_.parts_of(wave), [&](int part) {
          factor_rows(part, waves_.rows_of(schedule_.order, wave, part));
        });
      }
      exchange(schedule_.rounds[stage]);
    }
    sends_.wait();
  }

 private:
  template <class Visit>
  void for_each_entry(std::vector<Segment> Schedule::Round::*direction, Visit visit) const {
    for (const Schedule::Round& round : schedule_.rounds) {
      for (const Segment& part : round.*direction) {
        for (Offset k = part.begin; k < part.begin + part.count; ++k) visit(part.peer, k);
      }
    }
  }

  void read_patterns(const Mail<GlobalIndex>& patterns) {
    std::unordered_map<GlobalIndex, LocalIndex> ghost_columns;
    LocalIndex next_column = factor_.local.own_columns;
    for (const GlobalIndex ghost : factor_.ghosts) ghost_columns[ghost] = next_column++;
    const auto local_column = [&](GlobalIndex column) {
      const LocalIndex own = factor_.column_layout.to_local(column);
      if (own >= 0) return own;
      const auto ghost = ghost_columns.find(column);
      return ghost == ghost_columns.end() ? unknown_column() : ghost->second;
    };
    std::map<int, const GlobalIndex*> cursors;
    for (const auto& [peer, letter] : patterns) cursors[peer] = letter.data();
    for_each_entry(&Schedule::Round::receives, [&](int peer, Offset /*slot*/) {
      const GlobalIndex*& cursor = cursors[peer];
      for (GlobalIndex left = *cursor++; left > 0; --left) {
        global_columns_.push_back(*cursor);
        rows_.columns.push_back(local_column(*cursor++));
      }
      rows_.pointers.push_back(std::ssize(rows_.columns));
    });
    rows_.values.resize(rows_.nonzeros());
  }

  void exchange(const Schedule::Round& round) {
    Requests receives(comm_, Tag::transport);
    for (const Segment& part : round.receives) {
      const Offset first = rows_.pointers[part.begin];
      const Offset end = rows_.pointers[part.begin + part.count];
      receives.receive(part.peer, &rows_.values[first], (end - first) * sizeof(T));
    }
    for (const Segment& part : round.sends) {
      for (Offset k = part.begin; k < part.begin + part.count; ++k) {
        const auto values = factor_.local.values_of(schedule_.exported[k]);
        std::copy(values.begin(), values.end(), &packed_[packed_starts_[k]]);
      }
      const Offset first = packed_starts_[part.begin];
      const Offset end = packed_starts_[part.begin + part.count];
      sends_.send(part.peer, &packed_[first], (end - first) * sizeof(T));
    }
    receives.wait();
  }

  const Communicator& comm_;
  const HostMatrix<T>& factor_;
  const Schedule& schedule_;
  Waves waves_;
  std::vector<LocalIndex> slots_;          // of the factor's ghosts
  Csr<T> rows_;                            // one for each ghost slot
  HostArray<GlobalIndex> global_columns_;  // of their entries
  std::vector<Offset> packed_starts_{0};
  HostArray<T> packed_;
  Requests sends_;
};

}  // namespace echelon
