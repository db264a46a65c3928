#include "solvers/sparse/transpose.hpp"

#include <algorithm>
#include <numeric>

#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

template <class T>
struct Posted {
  GlobalIndex source_row;
  GlobalIndex source_column;
  T value;
};

// An entry of another rank's row, numbered as the transpose numbers it.
template <class T>
struct Arrival {
  GlobalIndex source_row;
  LocalIndex row;
  LocalIndex column;
  T value;
};

template <class T>
Mail<Posted<T>> post_ghost_entries(const HostMatrix<T>& matrix) {
  Mail<Posted<T>> outgoing;
  if (matrix.ghosts.empty()) return outgoing;
  const Csr<T>& local = matrix.local;
  std::vector<std::vector<Posted<T>>*> letter_of(matrix.ghosts.size());
  std::ranges::transform(matrix.ghosts, letter_of.begin(), [&](GlobalIndex ghost) {
    return &outgoing[matrix.column_layout.owner(ghost)];
  });
  if (outgoing.size() == 1) {
    outgoing.begin()->second.reserve(
        std::ranges::count_if(local.columns, [&](LocalIndex j) { return local.is_ghost(j); }));
  }
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
    for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
      const LocalIndex ghost = local.columns[k] - local.own_columns;
      if (ghost >= 0)
        letter_of[ghost]->push_back({global_row, matrix.ghosts[ghost], local.values[k]});
    }
  });
  return outgoing;
}

// Mail comes by owner and then by source row, which is the order that ghosts take.
template <class T>
HostArray<Arrival<T>> number_arrivals(const Mail<Posted<T>>& incoming, HostMatrix<T>& result) {
  HostArray<Arrival<T>> arrivals;
  std::size_t count = 0;
  for (const auto& letter : incoming) count += letter.second.size();
  arrivals.reserve(count);
  for (const auto& [from, entries] : incoming) {
    for (const Posted<T>& entry : entries) {
      if (result.ghosts.empty() || result.ghosts.back() != entry.source_row) {
        result.ghosts.push_back(entry.source_row);
      }
      const auto ghost = static_cast<LocalIndex>(result.ghosts.size() - 1);
      arrivals.push_back({entry.source_row, result.row_layout.to_local(entry.source_column),
                          result.local.own_columns + ghost, entry.value});
    }
  }
  // Only interleaved layouts bring them out of order.
  if (!std::ranges::is_sorted(arrivals, {}, &Arrival<T>::source_row)) {
    std::ranges::sort(arrivals, {}, &Arrival<T>::source_row);
  }
  return arrivals;
}

// Each thread takes some source rows, and the arrivals that come between them in global order.
// Taking them in that order leaves each new row sorted.
template <class T>
class Transposer {
 public:
  Transposer(const HostMatrix<T>& matrix, HostArray<Arrival<T>> arrivals, Csr<T>& target)
      : matrix_(matrix),
        arrivals_(std::move(arrivals)),
        target_(target),
        split_(split_rows(matrix.local)),
        cursors_(split_.parts() - 1) {}

  bool has_one_part() const { return cursors_.empty(); }

  // Finds where each part's entries go. Until they are placed, pointers[row + 1] is the last part's
  // cursor. Returns the number of entries.
  Offset count() {
    const LocalIndex rows = matrix_.local.own_columns;
    target_.pointers.resize(rows + 1);
    fill_in_parts(target_.pointers.data(), rows + 1, 0);
    run_parts(split_.parts(), [this](int part) {
      if (part < std::ssize(cursors_)) make_cursors(part);
      const Cursor next = cursor_of(part);
      for_each_target(part, [next](LocalIndex row) { ++next[row]; });
    });
    const auto for_each_count = [this](LocalIndex row, auto visit) {
      for (Window& window : cursors_) {
        const LocalIndex place = row - window.first;
        if (place >= 0 && place < std::ssize(window.next)) visit(window.next[place]);
      }
      visit(target_.pointers[row + 1]);
    };
    const Split<LocalIndex> ranges = split_evenly(rows);
    std::vector<Offset> starts = ranges.map([&](LocalIndex first, LocalIndex end) {
      Offset sum = 0;
      for (LocalIndex row = first; row < end && end < rows; ++row) {
        for_each_count(row, [&sum](Offset entries) { sum += entries; });
      }
      return sum;
    });
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Offset{0});
    run_parts(ranges.parts(), [&](int range) {
      Offset next = starts[range];
      for (LocalIndex row = ranges.first(range); row < ranges.end(range); ++row) {
        for_each_count(row, [&next](Offset& entries) { next += std::exchange(entries, next); });
      }
      starts[range] = next;
    });
    return starts.back();
  }

  template <bool with_columns>
  void place(bool conjugated) {
    run_parts(split_.parts(), [&](int part) { place_part<with_columns>(part, conjugated); });
  }

 private:
  // A part's cursors, for the new rows that it has entries in.
  struct Window {
    LocalIndex first = 0;
    HostArray<Offset> next;
  };
  struct Cursor {
    Offset* next;
    LocalIndex first;

    Offset& operator[](LocalIndex row) const { return next[row - first]; }
  };

  Cursor cursor_of(int part) {
    if (part == std::ssize(cursors_)) return {target_.pointers.data() + 1, 0};
    return {cursors_[part].next.data(), cursors_[part].first};
  }

  std::span<const Arrival<T>> arrivals_of(int part) const {
    const auto start_of = [this](int number) {
      if (number == 0) return arrivals_.begin();
      if (number == split_.parts()) return arrivals_.end();
      return std::ranges::lower_bound(arrivals_, matrix_.row_layout.to_global(split_.first(number)),
                                      {}, &Arrival<T>::source_row);
    };
    return {start_of(part), start_of(part + 1)};
  }

  // Calls visit(new row) for each of a part's entries.
  template <class Visit>
  void for_each_target(int part, Visit visit) const {
    const Csr<T>& source = matrix_.local;
    const LocalIndex own = source.own_columns;
    const LocalIndex* const columns = source.columns.data();
    for (const LocalIndex column : std::span(columns + source.pointers[split_.first(part)],
                                             columns + source.pointers[split_.end(part)])) {
      if (column < own) visit(column);
    }
    for (const Arrival<T>& arrival : arrivals_of(part)) visit(arrival.row);
  }

  void make_cursors(int part) {
    LocalIndex lowest = matrix_.local.own_columns;
    LocalIndex highest = -1;
    for_each_target(part, [&](LocalIndex row) {
      lowest = std::min(lowest, row);
      highest = std::max(highest, row);
    });
    cursors_[part] = {lowest, HostArray<Offset>(std::max(highest + 1 - lowest, 0), 0)};
  }

  template <bool with_columns>
  void place_part(int part, bool conjugated) {
    const Csr<T>& source = matrix_.local;
    const auto put = [conjugated, free = cursor_of(part), columns = target_.columns.data(),
                      values = target_.values.data()](LocalIndex row, LocalIndex column, T value) {
      const Offset k = free[row]++;
      if (with_columns) columns[k] = column;
      values[k] = conjugated ? conjugate(value) : value;
      // The rows of a mesh fill a little at a time, and each is followed by its neighbour.
      __builtin_prefetch(values + k + 32, 1);
    };
    const std::span<const Arrival<T>> arrivals = arrivals_of(part);
    auto next = arrivals.begin();
    const auto put_arrivals_before = [&](GlobalIndex source_row) {
      for (; next != arrivals.end() && next->source_row < source_row; ++next) {
        put(next->row, next->column, next->value);
      }
    };
    for_each_between(matrix_.row_layout, split_.first(part), split_.end(part),
                     [&](LocalIndex row, GlobalIndex global_row) {
                       put_arrivals_before(global_row);
                       read_ahead(source, row);
                       const LocalIndex own = source.own_columns;
                       const T* value = source.values_of(row).data();
                       for (const LocalIndex column : source.columns_of(row)) {
                         if (column < own) put(column, row, *value);
                         ++value;
                       }
                     });
    put_arrivals_before(matrix_.rows());
  }

  const HostMatrix<T>& matrix_;
  HostArray<Arrival<T>> arrivals_;
  Csr<T>& target_;
  Split<LocalIndex> split_;
  std::vector<Window> cursors_;  // of all parts but the last
};

}  // namespace

template <class T>
HostMatrix<T> transposed(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated) {
  HostMatrix<T> result{matrix.column_layout, matrix.row_layout};
  Csr<T>& target = result.local;
  target.own_columns = matrix.local.rows();
  Transposer<T> transposer(
      matrix, number_arrivals(comm.exchange(post_ghost_entries(matrix)), result), target);
  target.columns.resize(transposer.count());
  target.values.resize(target.columns.size());
  transposer.template place<true>(conjugated);
  return result;
}

template <class T>
void refill_transposed(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated,
                       HostMatrix<T>& result) {
  result.ghosts.clear();
  Transposer<T> transposer(
      matrix, number_arrivals(comm.exchange(post_ghost_entries(matrix)), result), result.local);
  if (transposer.has_one_part()) {
    std::shift_right(result.local.pointers.begin(), result.local.pointers.end(), 1);
  } else {
    transposer.count();
  }
  transposer.template place<false>(conjugated);
}

#define INSTANTIATE(T)                                                             \
  template void refill_transposed(const Communicator&, const HostMatrix<T>&, bool, \
                                  HostMatrix<T>&);                                 \
  template HostMatrix<T> transposed(const Communicator&, const HostMatrix<T>&, bool);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
