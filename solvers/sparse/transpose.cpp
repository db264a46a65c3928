#include "solvers/sparse/transpose.hpp"

#include <algorithm>
#include <numeric>

#include "solvers/sparse/read_ahead.hpp"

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

// While entries are placed, pointers[row + 1] is the row's next free position.
template <bool with_columns, class T>
void place_transposed(const HostMatrix<T>& matrix, const HostArray<Arrival<T>>& arrivals,
                      bool conjugated, Csr<T>& target) {
  const Csr<T>& source = matrix.local;
  const auto place = [conjugated, free = target.pointers.data() + 1,
                      columns = target.columns.data(),
                      values = target.values.data()](LocalIndex row, LocalIndex column, T value) {
    const Offset k = free[row]++;
    if (with_columns) columns[k] = column;
    values[k] = conjugated ? conjugate(value) : value;
    // The rows of a mesh fill a little at a time, and each is followed by its neighbour.
    __builtin_prefetch(values + k + 32, 1);
  };
  // Taking source rows in global order leaves each new row sorted.
  auto next = arrivals.begin();
  const auto place_arrivals_before = [&](GlobalIndex source_row) {
    for (; next != arrivals.end() && next->source_row < source_row; ++next) {
      place(next->row, next->column, next->value);
    }
  };
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
    place_arrivals_before(global_row);
    read_ahead(source, row);
    const LocalIndex own = source.own_columns;
    const T* value = source.values_of(row).data();
    for (const LocalIndex column : source.columns_of(row)) {
      if (column < own) place(column, row, *value);
      ++value;
    }
  });
  place_arrivals_before(matrix.rows());
}

}  // namespace

template <class T>
HostMatrix<T> transposed(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated) {
  const Csr<T>& source = matrix.local;
  HostMatrix<T> result{matrix.column_layout, matrix.row_layout};
  Csr<T>& target = result.local;
  target.own_columns = source.rows();
  const auto arrivals = number_arrivals(comm.exchange(post_ghost_entries(matrix)), result);

  target.pointers.assign(source.own_columns + 2, 0);
  for (const LocalIndex column : source.columns) {
    if (!source.is_ghost(column)) ++target.pointers[column + 2];
  }
  for (const Arrival<T>& arrival : arrivals) ++target.pointers[arrival.row + 2];
  std::partial_sum(target.pointers.begin(), target.pointers.end(), target.pointers.begin());
  target.columns.resize(target.pointers.back());
  target.values.resize(target.pointers.back());
  target.pointers.pop_back();

  place_transposed<true>(matrix, arrivals, conjugated, target);
  return result;
}

template <class T>
void refill_transposed(const Communicator& comm, const HostMatrix<T>& matrix, bool conjugated,
                       HostMatrix<T>& result) {
  result.ghosts.clear();
  const auto arrivals = number_arrivals(comm.exchange(post_ghost_entries(matrix)), result);
  HostArray<Offset>& pointers = result.local.pointers;
  std::shift_right(pointers.begin(), pointers.end(), 1);
  place_transposed<false>(matrix, arrivals, conjugated, result.local);
}

#define INSTANTIATE(T)                                                             \
  template void refill_transposed(const Communicator&, const HostMatrix<T>&, bool, \
                                  HostMatrix<T>&);                                 \
  template HostMatrix<T> transposed(const Communicator&, const HostMatrix<T>&, bool);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
