#pragma once

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "comm/block_server.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// The finished rows of U, during a factorisation with fill. Fill leads to rows that no pattern
// foretells, so another rank's are fetched when first needed, a block at a time. Columns have local
// numbers: the matrix's, and then more as they turn up.
template <class T>
class UpperRows {
 public:
  struct Entry {
    LocalIndex column;
    std::int32_t level;
    T value;
  };
  // Entries of the matrix and of the factors, and multiplications, over all rows so far.
  struct Totals {
    Offset matrix = 0;
    Offset factors = 0;
    Offset work = 0;
    bool overflowed = false;
  };

  // Collective.
  UpperRows(const Communicator& comm, const HostMatrix<T>& matrix)
      : layout_(matrix.row_layout),
        server_(comm, [this](GlobalIndex block) { return pack(block); }) {
    layout_.for_each([&](LocalIndex /*local*/, GlobalIndex row) { globals_.push_back(row); });
    rows_.resize(globals_.size());
    for (const GlobalIndex ghost : matrix.ghosts) local_column(ghost);
  }

  std::size_t column_count() const { return globals_.size(); }
  GlobalIndex global(LocalIndex column) const { return globals_[column]; }

  // The pivot comes first. It is valid until the next call, which may also add columns.
  std::span<const Entry> operator[](LocalIndex column) {
    if (rows_[column].count == 0) fetch(globals_[column] / layout_.sum_block());
    return {entries_.data() + rows_[column].first, rows_[column].count};
  }

  // Asks the cache for the start of a row that will soon be needed, if this rank has it.
  ECHELON_INLINE void prefetch(LocalIndex column) const {
    constexpr std::size_t per_line = 64 / sizeof(Entry);
    const Extent row = rows_[column];
    for (std::size_t k = 0; k < std::min(row.count, 24 * per_line); k += per_line) {
      __builtin_prefetch(&entries_[row.first + k]);
    }
  }

  // Own rows are added in order, and each block is then closed with the totals up to its end.
  void add(LocalIndex row, std::span<const Entry> entries) {
    rows_[row] = {entries_.size(), entries.size()};
    entries_.insert(entries_.end(), entries.begin(), entries.end());
  }
  void close(GlobalIndex block, Totals totals) {
    totals_[block] = totals;
    server_.poll();
  }
  Totals totals_through(GlobalIndex block) {
    if (!totals_.contains(block)) fetch(block);
    return totals_.at(block);
  }
  // Collective.
  void finish() { server_.finish(); }

 private:
  struct Extent {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  LocalIndex local_column(GlobalIndex column) {
    const LocalIndex own = layout_.to_local(column);
    if (own >= 0) return own;
    const auto [place, is_new] = foreign_.try_emplace(column, globals_.size());
    if (is_new) {
      globals_.push_back(column);
      rows_.emplace_back();
    }
    return place->second;
  }

  template <class Visit>
  void for_each_row(GlobalIndex block, Visit visit) {
    const GlobalIndex first = block * layout_.sum_block();
    const GlobalIndex end = std::min(first + layout_.sum_block(), layout_.global_size());
    for (GlobalIndex row = first; row < end; ++row) visit(local_column(row));
  }

  BlockServer::Bytes pack(GlobalIndex block) {
    BlockServer::Bytes bytes;
    if (!totals_.contains(block)) return bytes;
    const auto put = [&bytes](const auto& item) {
      bytes.resize(bytes.size() + sizeof item);
      std::memcpy(&bytes[bytes.size() - sizeof item], &item, sizeof item);
    };
    put(totals_[block]);
    for_each_row(block, [&](LocalIndex row) {
      put(rows_[row].count);
      for (const Entry& entry : (*this)[row]) {
        put(globals_[entry.column]);
        put(entry);
      }
    });
    return bytes;
  }

  void fetch(GlobalIndex block) {
    const auto bytes = server_.fetch(layout_.owner(block * layout_.sum_block()), block);
    const std::byte* next = bytes.data();
    const auto take = [&next]<class Item>(Item item) {
      std::memcpy(&item, std::exchange(next, next + sizeof item), sizeof item);
      return item;
    };
    totals_[block] = take(Totals{});
    for_each_row(block, [&](LocalIndex row) {
      const std::size_t count = take(std::size_t{});
      rows_[row] = {entries_.size(), count};
      for (std::size_t k = 0; k < count; ++k) {
        const LocalIndex column = local_column(take(GlobalIndex{}));
        entries_.emplace_back(take(Entry{})).column = column;
      }
    });
  }

  const Layout& layout_;
  BlockServer server_;
  std::vector<GlobalIndex> globals_;
  std::unordered_map<GlobalIndex, LocalIndex> foreign_;
  std::vector<Extent> rows_;
  HostArray<Entry> entries_;
  std::unordered_map<GlobalIndex, Totals> totals_;
};

}  // namespace echelon
