// Rows travel in runs, straight from one matrix's arrays into the other's. Only columns are touched
// one by one: the sender numbers them as the receiver will, through a small table.
#include <algorithm>
#include <bit>
#include <limits>
#include <memory>
#include <numeric>

#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/refusals.hpp"

namespace echelon {
namespace {

// Local rows that are neighbours under both layouts.
struct RowRun {
  LocalIndex begin;
  LocalIndex end;
};

// The rows that this rank has under `mine`, by their owner under `other`.
Mail<RowRun> runs_by_owner(const Layout& mine, const Layout& other) {
  Mail<RowRun> runs;
  const std::span<const Layout::Share> shares = other.shares();
  for (const Layout::Range& range : mine.ranges()) {
    LocalIndex local = range.local_begin;
    std::size_t share = other.share_of(range.begin);
    for (GlobalIndex first = range.begin; first < range.end; ++share) {
      const GlobalIndex end =
          share + 1 < shares.size() ? std::min(range.end, shares[share + 1].begin) : range.end;
      const auto count = static_cast<LocalIndex>(end - first);
      runs[shares[share].owner].push_back({local, local + count});
      local += count;
      first = end;
    }
  }
  return runs;
}

// Gives a rank's columns the numbers that another rank has for them under a new layout. One that
// the receiver will not own becomes ~k, where k is its place in a list that goes along.
class ColumnTranslator {
 public:
  ColumnTranslator(const Layout& from, std::span<const GlobalIndex> ghosts, const Layout& to)
      : from_(from),
        ghosts_(ghosts),
        own_(from.local_size()),
        shift_(std::countr_zero(static_cast<std::uint32_t>(from.sum_block()))),
        places_(own_ + ghosts.size(), 0) {
    const std::span<const Layout::Share> shares = to.shares();
    std::vector<GlobalIndex> local_begins(shares.size());
    std::map<int, GlobalIndex> owned;
    for (std::size_t s = 0; s < shares.size(); ++s) {
      local_begins[s] = owned[shares[s].owner];
      if (s + 1 < shares.size()) owned[shares[s].owner] += shares[s + 1].begin - shares[s].begin;
    }
    const auto move_of = [&](LocalIndex column) {
      const GlobalIndex global = global_of(column);
      const std::size_t s = to.share_of(global);
      return Move{shares[s].owner,
                  static_cast<LocalIndex>(local_begins[s] + (global - shares[s].begin) - column)};
    };
    for (LocalIndex column = 0; column < own_; column += from.sum_block()) {
      moves_.push_back(move_of(column));
    }
    first_ghost_move_ = static_cast<LocalIndex>(moves_.size());
    for (LocalIndex g = 0; g < std::ssize(ghosts); ++g) moves_.push_back(move_of(own_ + g));
  }

  void translate(std::span<const LocalIndex> columns, int receiver, LocalIndex* out) {
    const Move* moves = moves_.data();
    const LocalIndex own = own_;
    const LocalIndex to_ghost_move = first_ghost_move_ - own;
    const int shift = shift_;
    for (const LocalIndex column : columns) {
      const Move move = moves[column < own ? column >> shift : column + to_ghost_move];
      *out++ = move.owner == receiver ? column + move.offset : foreign(column);
    }
  }

  // The list for the receiver since the last call.
  std::vector<GlobalIndex> take_foreign() {
    std::vector<GlobalIndex> list;
    list.reserve(listed_.size());
    for (const LocalIndex column : std::exchange(listed_, {})) {
      list.push_back(global_of(column));
      places_[column] = 0;
    }
    return list;
  }

 private:
  struct Move {
    int owner;
    LocalIndex offset;
  };

  GlobalIndex global_of(LocalIndex column) const {
    return column < own_ ? from_.to_global(column) : ghosts_[column - own_];
  }
  LocalIndex foreign(LocalIndex column) {
    if (places_[column] == 0) {
      places_[column] = ~static_cast<LocalIndex>(listed_.size());
      listed_.push_back(column);
    }
    return places_[column];
  }

  const Layout& from_;
  std::span<const GlobalIndex> ghosts_;
  LocalIndex own_;
  int shift_;
  std::vector<Move> moves_;  // one for each own block, then one for each ghost
  LocalIndex first_ghost_move_ = 0;
  HostArray<LocalIndex> places_;  // ~k for a listed column, and otherwise 0
  std::vector<LocalIndex> listed_;
};

Offset entries_in(const Pattern& pattern, RowRun run) {
  return pattern.pointers[run.end] - pattern.pointers[run.begin];
}

// The runs that leave this rank, and those that come to it. The ones that stay are in both.
class RowTraffic {
 public:
  RowTraffic(const Communicator& comm, const Layout& from, const Layout& to)
      : comm_(comm), outgoing_(runs_by_owner(from, to)), incoming_(runs_by_owner(to, from)) {}

  void move_pointers(const Pattern& source, LocalIndex rows, Pattern& target) const {
    HostArray<Offset> lengths;
    comm_.agree([&] {
      lengths.resize(source.rows());
      target.pointers.resize(rows + 1);
    });
    for (LocalIndex row = 0; row < source.rows(); ++row) lengths[row] = source.length(row);
    const auto at = [](Offset* first) {
      return [first](RowRun run) { return std::span(first + run.begin, first + run.end); };
    };
    carry(at(lengths.data()), at(target.pointers.data() + 1));
    std::partial_sum(target.pointers.begin(), target.pointers.end(), target.pointers.begin());
  }

  void move_values(const Pattern& source, const std::byte* values, const Pattern& target,
                   std::byte* moved, std::size_t entry_bytes) const {
    const auto at = [entry_bytes](const Pattern& pattern, auto* first) {
      return [&pattern, first, entry_bytes](RowRun run) {
        return std::span(first + pattern.pointers[run.begin] * entry_bytes,
                         entries_in(pattern, run) * entry_bytes);
      };
    };
    carry(at(source, values), at(target, moved));
  }

  // Returns the senders' lists, to which the negative columns refer.
  Mail<GlobalIndex> move_columns(const Pattern& source, ColumnTranslator& translator,
                                 Pattern& target) const {
    Mail<GlobalIndex> foreign;
    HostArray<LocalIndex> leaving;
    comm_.agree([&] {
      target.columns.resize(target.nonzeros());
      leaving.reserve(source.nonzeros());
      for (const auto& [receiver, runs] : outgoing_) {
        for (std::size_t i = 0; i < runs.size(); ++i) {
          const Offset count = entries_in(source, runs[i]);
          LocalIndex* out = receiver == comm_.rank()
                                ? columns_at(target, incoming_.at(receiver)[i]).data()
                                : extend(leaving, count);
          translator.translate(
              std::span(source.columns).subspan(source.pointers[runs[i].begin], count), receiver,
              out);
        }
        foreign[receiver] = translator.take_foreign();
      }
    });
    const LocalIndex* next = leaving.data();
    const auto take = [&](RowRun run) {
      const LocalIndex* first = std::exchange(next, next + entries_in(source, run));
      return std::span(first, next);
    };
    Requests transfers = post(take, [&](RowRun run) { return columns_at(target, run); });
    transfers.wait();
    return comm_.exchange(std::move(foreign));
  }

  // Makes one list of ghosts from the senders' lists, and points the columns at it.
  std::vector<GlobalIndex> number_ghosts(const Mail<GlobalIndex>& foreign, const Layout& layout,
                                         Pattern& target) const {
    std::vector<std::pair<int, GlobalIndex>> sorted;
    for (const auto& [sender, list] : foreign) {
      for (const GlobalIndex ghost : list) sorted.emplace_back(layout.owner(ghost), ghost);
    }
    std::sort(sorted.begin(), sorted.end());
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    if (target.own_columns + std::ssize(sorted) >= std::numeric_limits<LocalIndex>::max()) {
      throw too_many_columns();
    }
    for (const auto& [sender, list] : foreign) {
      std::vector<LocalIndex> numbers(list.size());
      std::ranges::transform(list, numbers.begin(), [&](GlobalIndex ghost) {
        const auto place = std::ranges::lower_bound(sorted, std::pair(layout.owner(ghost), ghost));
        return static_cast<LocalIndex>(target.own_columns + (place - sorted.begin()));
      });
      for (const RowRun run : incoming_.at(sender)) {
        for (LocalIndex& column : columns_at(target, run)) {
          if (column < 0) column = numbers[~column];
        }
      }
    }
    std::vector<GlobalIndex> ghosts(sorted.size());
    std::ranges::transform(sorted, ghosts.begin(), [](const auto& ghost) { return ghost.second; });
    return ghosts;
  }

 private:
  static std::span<LocalIndex> columns_at(Pattern& pattern, RowRun run) {
    return std::span(pattern.columns)
        .subspan(pattern.pointers[run.begin], entries_in(pattern, run));
  }

  // Starts the runs between this rank and the others. The functions give a run's memory.
  template <class Source, class Target>
  Requests post(Source source, Target target) const {
    Requests transfers(comm_, Tag::letter);
    for (const auto& [sender, runs] : incoming_) {
      if (sender == comm_.rank()) continue;
      for (const RowRun run : runs) {
        const auto place = target(run);
        transfers.receive(sender, place.data(), place.size_bytes());
      }
    }
    for (const auto& [receiver, runs] : outgoing_) {
      if (receiver == comm_.rank()) continue;
      for (const RowRun run : runs) {
        const auto part = source(run);
        transfers.send(receiver, part.data(), part.size_bytes());
      }
    }
    return transfers;
  }

  template <class Source, class Target>
  void carry(Source source, Target target) const {
    Requests transfers = post(source, target);
    if (const auto staying = outgoing_.find(comm_.rank()); staying != outgoing_.end()) {
      auto place = incoming_.at(comm_.rank()).begin();
      for (const RowRun run : staying->second) {
        std::ranges::copy(source(run), target(*place++).begin());
      }
    }
    transfers.wait();
  }

  const Communicator& comm_;
  Mail<RowRun> outgoing_;
  Mail<RowRun> incoming_;
};

}  // namespace

template <class T>
HostMatrix<T> redistribute(const Communicator& comm, const HostMatrix<T>& matrix,
                           const Layout& row_layout) {
  HostMatrix<T> result{row_layout, column_layout_for(comm, row_layout, matrix.columns())};
  const Csr<T>& source = matrix.local;
  Csr<T>& target = result.local;
  target.own_columns = result.column_layout.local_size();
  const RowTraffic traffic(comm, matrix.row_layout, row_layout);
  traffic.move_pointers(source, row_layout.local_size(), target);

  std::unique_ptr<ColumnTranslator> translator;
  comm.agree([&] {
    translator = std::make_unique<ColumnTranslator>(matrix.column_layout, matrix.ghosts,
                                                    result.column_layout);
  });
  const Mail<GlobalIndex> foreign = traffic.move_columns(source, *translator, target);
  translator.reset();
  comm.agree([&] {
    result.ghosts = traffic.number_ghosts(foreign, result.column_layout, target);
    target.values.resize(target.nonzeros());
  });
  traffic.move_values(source, reinterpret_cast<const std::byte*>(source.values.data()), target,
                      reinterpret_cast<std::byte*>(target.values.data()), sizeof(T));
  return result;
}

template <class T>
void redistribute_values(const Communicator& comm, const HostMatrix<T>& matrix,
                         HostMatrix<T>& target) {
  RowTraffic(comm, matrix.row_layout, target.row_layout)
      .move_values(matrix.local, reinterpret_cast<const std::byte*>(matrix.local.values.data()),
                   target.local, reinterpret_cast<std::byte*>(target.local.values.data()),
                   sizeof(T));
}

#define INSTANTIATE(T)                                                                           \
  template HostMatrix<T> redistribute(const Communicator&, const HostMatrix<T>&, const Layout&); \
  template void redistribute_values(const Communicator&, const HostMatrix<T>&, HostMatrix<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
